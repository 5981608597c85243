# The C++ programs that .ci/cpp runs.
spaces_program(test_components tests/components.cpp)

# One host with each kind of library, and a plug-in that has the shared one.
if(UNIX)
    add_library(test_plugin MODULE tests/plugin.cpp)
    add_library(test_host OBJECT tests/host.cpp)
    add_executable(test_host_shared $<TARGET_OBJECTS:test_host>)
    add_executable(test_host_static $<TARGET_OBJECTS:test_host>)
    foreach(name test_plugin test_host test_host_shared)
        target_link_libraries(${name} PRIVATE Spaces::shared ${CMAKE_DL_LIBS})
    endforeach()
    target_link_libraries(test_host_static PRIVATE Spaces::spaces)
    foreach(name test_plugin test_host test_host_shared test_host_static)
        set_target_properties(${name} PROPERTIES CXX_STANDARD 17 CXX_EXTENSIONS OFF)
        target_compile_options(${name} PRIVATE -Wall -Wextra -Wpedantic -Wconversion -Werror -fsanitize=address)
        target_link_options(${name} PRIVATE -fsanitize=address)
    endforeach()
endif()
