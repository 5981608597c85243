# The two libraries as targets, both in the build and after an install.
if(NOT TARGET Spaces::spaces)
    add_library(Spaces::spaces STATIC IMPORTED GLOBAL)
    set_target_properties(Spaces::spaces PROPERTIES
        IMPORTED_LOCATION "${SPACES_LIBRARY_DIR}/${SPACES_STATIC}"
        INTERFACE_INCLUDE_DIRECTORIES "${SPACES_INCLUDE_DIR}"
        INTERFACE_LINK_LIBRARIES "${SPACES_SYSTEM_LIBRARIES}")

    add_library(Spaces::shared SHARED IMPORTED GLOBAL)
    set_target_properties(Spaces::shared PROPERTIES
        IMPORTED_LOCATION "${SPACES_SHARED_DIR}/${SPACES_SHARED}"
        INTERFACE_INCLUDE_DIRECTORIES "${SPACES_INCLUDE_DIR}")
    if(WIN32)
        set_target_properties(Spaces::shared PROPERTIES IMPORTED_IMPLIB "${SPACES_LIBRARY_DIR}/${SPACES_IMPORT}")
    elseif(APPLE)
        set_target_properties(Spaces::shared PROPERTIES IMPORTED_SONAME "@rpath/${SPACES_SHARED}")
    else()
        set_target_properties(Spaces::shared PROPERTIES IMPORTED_SONAME "${SPACES_SHARED}")
    endif()
endif()
