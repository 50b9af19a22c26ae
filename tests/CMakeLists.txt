find_package(GTest)
if(NOT TARGET GTest::gmock_main)
  rabbet_missing("GoogleTest" "libgtest-dev libgmock-dev")
endif()

# Makes the program <folder>_test of all sources under tests/<folder>.
function(rabbet_test folder)
  string(REPLACE "/" "_" target "${folder}_test")
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS ${folder}/*.cc)
  if(NOT sources)
    return()
  endif()
  add_executable(${target} ${sources})
  target_include_directories(${target} PRIVATE ${CMAKE_CURRENT_SOURCE_DIR})
  target_link_libraries(${target} PRIVATE ${ARGN} GTest::gmock_main)
  # Tests spend their time in the libraries, and compile three times quicker unoptimised.
  target_compile_options(${target} PRIVATE -O0)
  if(folder STREQUAL "base")
    target_precompile_headers(${target} PRIVATE ${standard_headers} <gmock/gmock.h> <gtest/gtest.h>)
  else()
    target_precompile_headers(${target} REUSE_FROM base_test)
  endif()
  add_test(NAME ${target} COMMAND ${target} --gtest_brief=1)
endfunction()

rabbet_test(base rabbet_base)
rabbet_test(ir rabbet_formats)
rabbet_test(formats rabbet_formats rabbet_passes)
set_property(SOURCE formats/hlo_text_test.cc formats/stablehlo_bytecode_test.cc formats/stablehlo_text_test.cc
             PROPERTY COMPILE_DEFINITIONS RABBET_TEST_DIR="${CMAKE_CURRENT_SOURCE_DIR}/formats")
rabbet_test(eval rabbet_eval rabbet_formats)
rabbet_test(passes rabbet_passes rabbet_formats)
rabbet_test(plan rabbet_plan rabbet_formats)
rabbet_test(kernel rabbet_codegen rabbet_eval rabbet_support)
# It works through every entry of many matrices.
set_source_files_properties(kernel/algebra/matrices.cc PROPERTIES COMPILE_OPTIONS -O1 SKIP_PRECOMPILE_HEADERS ON)
rabbet_test(support rabbet_support rabbet_base)
rabbet_test(codegen rabbet_codegen llvm_static)
if(RABBET_SANITIZE MATCHES address)
  set_property(SOURCE codegen/codegen_test.cc PROPERTY COMPILE_DEFINITIONS RABBET_FINDS_LEAKS)
endif()
rabbet_test(runtime rabbet_runtime)
rabbet_test(backends rabbet_client)
rabbet_test(client rabbet_replay)
set_property(SOURCE client/cache_test.cc client/devices_test.cc
             PROPERTY COMPILE_DEFINITIONS RABBET_TEST_DIR="${CMAKE_CURRENT_SOURCE_DIR}/client")
rabbet_test(differential rabbet_replay)
rabbet_test(api rabbet)
# It fails over from the CUDA back end, even on a machine with a GPU.
set_property(TEST api_test PROPERTY ENVIRONMENT CUDA_VISIBLE_DEVICES=-1)
add_subdirectory(cuda)

# Vectors of another width, without mask registers, lead to other plans and other code.
add_test(NAME differential_avx2_test COMMAND differential_test --gtest_brief=1 --gtest_filter=Differential.Cpu)
set_property(TEST differential_avx2_test PROPERTY ENVIRONMENT RABBET_ISA=avx2 RABBET_TEST_SEEDS=500:500)

# Many threads take the smallest tiles of a grid.
add_test(NAME differential_threads_test COMMAND differential_test --gtest_brief=1 --gtest_filter=*Gemms*)
set_property(TEST differential_threads_test PROPERTY ENVIRONMENT RABBET_THREADS=64 RABBET_TEST_SEEDS=500:15)

if(TARGET stand_in)
  add_dependencies(differential_test stand_in)
  add_test(NAME differential_cuda_test COMMAND differential_test --gtest_filter=Differential.Cuda*)
  set_tests_properties(differential_cuda_test PROPERTIES ENVIRONMENT ${stand_in_environment}
                                                         FAIL_REGULAR_EXPRESSION SKIPPED)
endif()
