# Parsing these takes two fifths of a build.
set(standard_headers <algorithm> <array> <atomic> <bit> <cmath> <cstring> <deque> <functional> <map> <memory> <mutex>
                     <optional> <span> <string> <unordered_map> <unordered_set> <variant> <vector>)

# Makes the static library rabbet_<folder> of all sources under src/<folder>.
function(rabbet_folder folder)
  cmake_parse_arguments(arg "" "" "USES;PRIVATE" ${ARGN})
  string(REPLACE "/" "_" target "rabbet_${folder}")
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS src/${folder}/*.cc src/${folder}/*.h)
  add_library(${target} STATIC ${sources})
  set_target_properties(${target} PROPERTIES LINKER_LANGUAGE CXX)
  target_include_directories(${target} PUBLIC ${PROJECT_SOURCE_DIR}/src)
  target_link_libraries(${target} PUBLIC ${arg_USES} PRIVATE ${arg_PRIVATE})
  if(folder STREQUAL "base")
    target_precompile_headers(${target} PRIVATE ${standard_headers})
  elseif(TARGET rabbet_base)
    target_precompile_headers(${target} REUSE_FROM rabbet_base)
  endif()
endfunction()

# Gives `target` the text of the sources under src/<folder>: see backends/cpu/export/sources.h.
function(rabbet_embed target folder)
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS src/${folder}/*.cc src/${folder}/*.h src/${folder}/*.js)
  set(script ${CMAKE_CURRENT_FUNCTION_LIST_DIR}/Embed.cmake)
  add_custom_command(OUTPUT embedded.cc DEPENDS ${sources} ${script} VERBATIM
                     COMMAND ${CMAKE_COMMAND} -DROOT=${PROJECT_SOURCE_DIR}/src -DFOLDER=${folder} -P ${script})
  target_sources(${target} PRIVATE embedded.cc)
endfunction()
