# Another project, which knows Spaces only by its install.
cmake_minimum_required(VERSION 3.20)
project(Installed C)
find_package(Spaces 0.1 REQUIRED COMPONENTS drawing)
foreach(kind spaces shared)
    add_executable(with_${kind} ../features.c)
    target_link_libraries(with_${kind} Spaces::${kind})
endforeach()
