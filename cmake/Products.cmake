# The one shared library: the PJRT plugin, the `rabbet` command, and what the C++ and Python APIs call.

add_library(rabbet SHARED $<TARGET_OBJECTS:rabbet_pjrt> $<TARGET_OBJECTS:rabbet_cli> $<TARGET_OBJECTS:rabbet_api>)
target_link_libraries(rabbet PRIVATE rabbet_replay)
target_include_directories(rabbet INTERFACE $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include>)
target_compile_features(rabbet INTERFACE cxx_std_20)

# It shares a process with other copies of LLVM and of the C++ library, so it keeps its own to itself.
set(exports ${CMAKE_CURRENT_LIST_DIR}/exports.map)
target_link_options(rabbet PRIVATE LINKER:--version-script=${exports},--as-needed)
target_link_options(rabbet PRIVATE LINKER:--wrap=malloc,--wrap=calloc,--wrap=realloc,--wrap=aligned_alloc)
if(NOT RABBET_SANITIZE)
  target_link_options(rabbet PRIVATE -static-libstdc++ LINKER:--no-undefined)
  # LLVM has empty functions. lld lets their unwinding entries hide the next function's, and an exception that passes
  # through that one, as when memory runs out, ends the process.
  target_link_options(rabbet PRIVATE -fuse-ld=bfd)
endif()
set_target_properties(rabbet PROPERTIES LINK_DEPENDS ${exports})

# Collectives between processes. Distributions have Gloo only as a shared library, so this is loaded when it is needed.
find_library(GLOO_LIBRARY gloo)
if(GLOO_LIBRARY)
  add_library(rabbet_gloo MODULE src/gloo/link.cc)
  target_include_directories(rabbet_gloo PRIVATE src)
  target_link_libraries(rabbet_gloo PRIVATE ${GLOO_LIBRARY})
  add_dependencies(rabbet rabbet_gloo)
  set(optional_libraries rabbet_gloo)
else()
  message(WARNING "Without Gloo (libgloo-dev), this build runs on the devices of one process only.")
endif()

add_executable(launcher src/launcher/main.cc)
set_target_properties(launcher PROPERTIES OUTPUT_NAME rabbet RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)
target_link_libraries(launcher PRIVATE ${CMAKE_DL_LIBS})
target_link_options(launcher PRIVATE LINKER:--as-needed)
add_dependencies(rabbet launcher)

if(SKBUILD)
  set(commands ${SKBUILD_SCRIPTS_DIR})
  # The Python package's folder is a prefix in which find_package finds Rabbet.
  set(libraries rabbet)
  set(headers rabbet/include)
  set(package rabbet/cmake)
else()
  set(commands bin)
  set(libraries lib)
  set(headers include)
  set(package lib/cmake/rabbet)
  if(NOT RABBET_SANITIZE)
    # With python/ on PYTHONPATH, a checkout works without being installed.
    set_target_properties(rabbet ${optional_libraries}
                          PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${PROJECT_SOURCE_DIR}/python/rabbet)
  endif()
endif()

include(CMakePackageConfigHelpers)
write_basic_package_version_file(rabbet-config-version.cmake COMPATIBILITY AnyNewerVersion)
install(TARGETS rabbet EXPORT rabbet LIBRARY DESTINATION ${libraries} INCLUDES DESTINATION ${headers})
install(TARGETS ${optional_libraries} LIBRARY DESTINATION ${libraries})
install(TARGETS launcher DESTINATION ${commands})
install(DIRECTORY include/ DESTINATION ${headers})
install(EXPORT rabbet NAMESPACE rabbet:: FILE rabbet-targets.cmake DESTINATION ${package})
install(FILES cmake/rabbet-config.cmake ${PROJECT_BINARY_DIR}/rabbet-config-version.cmake DESTINATION ${package})
