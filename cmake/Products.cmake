# The one shared library: the PJRT plugin, the `rabbet` command, and what the Python package calls.

add_library(rabbet SHARED $<TARGET_OBJECTS:rabbet_pjrt> $<TARGET_OBJECTS:rabbet_cli>)
target_link_libraries(rabbet PRIVATE rabbet_replay)

# It shares a process with other copies of LLVM and of the C++ library, so it keeps its own to itself.
set(exports ${CMAKE_CURRENT_LIST_DIR}/exports.map)
target_link_options(rabbet PRIVATE -static-libstdc++ LINKER:--version-script=${exports},--no-undefined,--as-needed)
set_target_properties(rabbet PROPERTIES LINK_DEPENDS ${exports})

if(SKBUILD)
  install(TARGETS rabbet LIBRARY DESTINATION rabbet)
else()
  # With python/ on PYTHONPATH, a checkout works without being installed.
  set_target_properties(rabbet PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${PROJECT_SOURCE_DIR}/python/rabbet)
endif()
