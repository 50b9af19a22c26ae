# Stand-ins for NVIDIA's driver, cuBLASLt, cuFFT and cuSOLVER, and the tests that run on them.

# ./dev installs NVIDIA's package of headers into .venv.
file(GLOB packaged_headers ${PROJECT_SOURCE_DIR}/.venv/lib/*/site-packages/nvidia/cu13/include)
find_path(CUDA_HEADERS cuda.h HINTS ${packaged_headers} PATHS ENV CUDA_HOME /usr/local/cuda PATH_SUFFIXES include)
if(CUDA_HEADERS)
  file(STRINGS ${CUDA_HEADERS}/cuda.h is_recent REGEX "define CUDA_VERSION 13")
endif()
if(NOT is_recent)
  unset(CUDA_HEADERS CACHE)
  message(WARNING "The CUDA back end will not be tested, for want of CUDA 13's cuda.h. ./dev test installs it.")
  return()
endif()

set(stand_in_folder ${CMAKE_CURRENT_BINARY_DIR}/stand_in)
# What a test's environment needs, for Rabbet to find them.
set(stand_in_environment LD_LIBRARY_PATH=${stand_in_folder})
set(stand_in_environment ${stand_in_environment} PARENT_SCOPE)

# Makes the library stand_in_<folder> of all sources under stand_in/<folder>.
function(rabbet_stand_in folder kind)
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS stand_in/${folder}/*.cc stand_in/${folder}/*.h)
  add_library(stand_in_${folder} ${kind} ${sources})
  set_target_properties(stand_in_${folder} PROPERTIES LINKER_LANGUAGE CXX LIBRARY_OUTPUT_DIRECTORY ${stand_in_folder})
  target_include_directories(stand_in_${folder} PUBLIC ${PROJECT_SOURCE_DIR}/tests)
  target_include_directories(stand_in_${folder} SYSTEM PUBLIC ${CUDA_HEADERS})
  target_link_libraries(stand_in_${folder} PRIVATE ${ARGN})
  target_precompile_headers(stand_in_${folder} REUSE_FROM rabbet_base)
endfunction()

rabbet_stand_in(ptx STATIC)
rabbet_stand_in(driver SHARED stand_in_ptx)
rabbet_stand_in(blas SHARED stand_in_driver rabbet_ir)
rabbet_stand_in(fft SHARED stand_in_driver rabbet_ir)
rabbet_stand_in(solver SHARED stand_in_driver rabbet_eval)
set_target_properties(stand_in_solver PROPERTIES OUTPUT_NAME cusolver SOVERSION 12)
set_target_properties(stand_in_fft PROPERTIES OUTPUT_NAME cufft SOVERSION 12)
set_target_properties(stand_in_driver PROPERTIES OUTPUT_NAME cuda SOVERSION 1)
set_target_properties(stand_in_blas PROPERTIES OUTPUT_NAME cublasLt SOVERSION 13)
add_custom_target(stand_in DEPENDS stand_in_driver stand_in_blas stand_in_fft stand_in_solver)

file(GLOB sources CONFIGURE_DEPENDS *.cc)
add_executable(cuda_test ${sources})
target_link_libraries(cuda_test PRIVATE rabbet_client stand_in_ptx stand_in_driver GTest::gmock_main)
add_dependencies(cuda_test stand_in)
target_compile_options(cuda_test PRIVATE -O0)
target_precompile_headers(cuda_test REUSE_FROM base_test)
add_test(NAME cuda_test COMMAND cuda_test --gtest_brief=1)
set_property(TEST cuda_test PROPERTY ENVIRONMENT ${stand_in_environment})

# The libraries' headers come only with the whole libraries, so they are used where they happen to be.
find_path(CUBLAS_HEADERS cublasLt.h PATHS ENV CUDA_HOME /usr/local/cuda PATH_SUFFIXES include)
if(CUBLAS_HEADERS)
  set_property(SOURCE abi_test.cc PROPERTY COMPILE_OPTIONS -isystem${CUBLAS_HEADERS})
endif()
