# One libFuzzer program for each source here. docs/testing.md says how to run them.
file(GLOB sources CONFIGURE_DEPENDS *.cc)
foreach(source ${sources})
  cmake_path(GET source STEM name)
  add_executable(fuzz_${name} ${source})
  target_link_libraries(fuzz_${name} PRIVATE rabbet_formats)
  target_link_options(fuzz_${name} PRIVATE -fsanitize=fuzzer)
endforeach()
