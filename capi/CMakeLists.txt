# Builds the library with cargo, and the examples. See docs/c-api.md.
cmake_minimum_required(VERSION 3.20)
project(Spaces VERSION 0.1.0 LANGUAGES C CXX)
include(CMakePackageConfigHelpers)
include(GNUInstallDirs)

option(SPACES_TESTS "Build the tests, and put all C and C++ code under AddressSanitizer" OFF)
set(SPACES_CARGO_DIR "${PROJECT_BINARY_DIR}/cargo" CACHE PATH "Where cargo builds")
find_program(CARGO cargo HINTS "$ENV{HOME}/.cargo/bin" REQUIRED)
if(NOT CMAKE_BUILD_TYPE AND CMAKE_SOURCE_DIR STREQUAL PROJECT_SOURCE_DIR)
    set(CMAKE_BUILD_TYPE Release)
endif()
if(CMAKE_BUILD_TYPE STREQUAL Debug)
    set(built "${SPACES_CARGO_DIR}/debug")
else()
    set(built "${SPACES_CARGO_DIR}/release")
    set(cargo_flags --release)
endif()

# What Rust's standard library needs beside the static library.
if(WIN32)
    set(SPACES_SYSTEM_LIBRARIES ntdll userenv ws2_32 dbghelp bcrypt)
else()
    set(SPACES_SYSTEM_LIBRARIES pthread ${CMAKE_DL_LIBS} m)
endif()
set(SPACES_STATIC ${CMAKE_STATIC_LIBRARY_PREFIX}spaces${CMAKE_STATIC_LIBRARY_SUFFIX})
set(SPACES_SHARED ${CMAKE_SHARED_LIBRARY_PREFIX}spaces${CMAKE_SHARED_LIBRARY_SUFFIX})

add_custom_target(spaces_cargo ALL
    COMMAND "${CARGO}" build --locked -p spaces-c ${cargo_flags} --target-dir "${SPACES_CARGO_DIR}"
    BYPRODUCTS "${built}/${SPACES_STATIC}" "${built}/${SPACES_SHARED}"
    WORKING_DIRECTORY "${PROJECT_SOURCE_DIR}"
    USES_TERMINAL)
set(SPACES_LIBRARY_DIR "${built}")
set(SPACES_INCLUDE_DIR "${PROJECT_SOURCE_DIR}/include")
include(cmake/targets.cmake)
add_dependencies(Spaces::spaces spaces_cargo)
add_dependencies(Spaces::shared spaces_cargo)

function(spaces_program name source)
    add_executable(${name} ${source})
    target_link_libraries(${name} PRIVATE Spaces::spaces)
    set_target_properties(${name} PROPERTIES C_STANDARD 99 C_EXTENSIONS OFF CXX_STANDARD 17 CXX_EXTENSIONS OFF)
    if(SPACES_TESTS)
        target_compile_options(${name} PRIVATE -Wall -Wextra -Wpedantic -Wconversion -Werror -fsanitize=address)
        target_link_options(${name} PRIVATE -fsanitize=address)
    endif()
endfunction()

spaces_program(rooms examples/rooms.c)
spaces_program(cull examples/cull.cpp)
spaces_program(tutorial examples/tutorial.cpp)
if(SPACES_TESTS)
    spaces_program(test_features tests/features.c)
    spaces_program(test_mistakes tests/mistakes.c)
    spaces_program(test_saves tests/saves.c)
    spaces_program(test_wrapper tests/wrapper.cpp)
    include(tests/cpp.cmake)
endif()

# Both kinds of package file find the rest from where they lie, so an install can be moved.
set(package_dir "${CMAKE_INSTALL_LIBDIR}/cmake/Spaces")
file(RELATIVE_PATH libraries_to_headers "${CMAKE_INSTALL_FULL_LIBDIR}" "${CMAKE_INSTALL_FULL_INCLUDEDIR}")
list(JOIN SPACES_SYSTEM_LIBRARIES " -l" system_flags)
configure_file(cmake/SpacesConfig.cmake.in SpacesConfig.cmake @ONLY)
configure_file(cmake/spaces.pc.in spaces.pc @ONLY)
write_basic_package_version_file(SpacesConfigVersion.cmake COMPATIBILITY AnyNewerVersion)
install(DIRECTORY include/ TYPE INCLUDE)
install(FILES "${built}/${SPACES_STATIC}" TYPE LIB)
install(PROGRAMS "${built}/${SPACES_SHARED}" TYPE LIB)
install(FILES "${built}/spaces.dll.lib" TYPE LIB OPTIONAL)
install(FILES cmake/targets.cmake "${PROJECT_BINARY_DIR}/SpacesConfig.cmake" "${PROJECT_BINARY_DIR}/SpacesConfigVersion.cmake"
    DESTINATION "${package_dir}")
install(FILES "${PROJECT_BINARY_DIR}/spaces.pc" DESTINATION "${CMAKE_INSTALL_LIBDIR}/pkgconfig")
