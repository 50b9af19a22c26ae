# Defines the target rabbet::rabbet.
include(${CMAKE_CURRENT_LIST_DIR}/rabbet-targets.cmake)
