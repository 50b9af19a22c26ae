cmake_minimum_required(VERSION 3.22)
project(rabbet VERSION 0.1.0 LANGUAGES C CXX)

option(RABBET_TESTS "Build the C++ tests" OFF)
option(RABBET_FUZZERS "Build the fuzzers, and everything else under ASan and UBSan; needs clang" OFF)
set(RABBET_SANITIZE "" CACHE STRING "Build under these of clang's sanitizers, such as address,undefined or thread")

include(cmake/Toolchain.cmake)
include(cmake/Dependencies.cmake)
include(cmake/Folders.cmake)

add_library(public_headers INTERFACE)
target_include_directories(public_headers INTERFACE include)

# One target a folder. Includes run down this list only: see docs/architecture.md.
rabbet_folder(support)
rabbet_folder(base USES rabbet_support fmt_headers Threads::Threads PRIVATE xxhash_headers)
rabbet_folder(ir USES rabbet_base)
rabbet_folder(formats USES rabbet_ir PRIVATE protozero_headers zlib_headers ${ZLIB_ARCHIVE})
rabbet_folder(eval USES rabbet_ir)
rabbet_folder(passes USES rabbet_eval)
rabbet_folder(plan USES rabbet_ir)
rabbet_folder(kernel USES rabbet_plan)
rabbet_folder(codegen USES rabbet_kernel PRIVATE llvm_static xbyak_headers)
rabbet_folder(runtime USES rabbet_ir ${CMAKE_DL_LIBS})
rabbet_folder(backends/interpreter USES rabbet_passes rabbet_runtime)
rabbet_folder(backends/cpu USES rabbet_passes rabbet_runtime rabbet_codegen)
rabbet_folder(backends/cuda USES rabbet_passes rabbet_runtime rabbet_codegen)
rabbet_folder(client USES rabbet_formats rabbet_backends_interpreter rabbet_backends_cpu rabbet_backends_cuda)
rabbet_folder(api USES rabbet_client public_headers)
rabbet_folder(pjrt USES rabbet_client protozero_headers)
rabbet_folder(replay USES rabbet_client)
rabbet_folder(cli USES rabbet_replay PRIVATE cli11_headers)

# Exported libraries are built from the sources of this folder, without a C++ runtime.
rabbet_embed(rabbet_backends_cpu support)
target_compile_options(rabbet_support PRIVATE -fno-exceptions -fno-rtti -fno-threadsafe-statics -O2)
# CLI11 is slow to optimise, and runs once.
set_source_files_properties(src/cli/main.cc PROPERTIES COMPILE_OPTIONS -O0 SKIP_PRECOMPILE_HEADERS ON)
set_property(SOURCE src/client/client.cc PROPERTY COMPILE_DEFINITIONS RABBET_VERSION="${PROJECT_VERSION}")

if(NOT RABBET_FUZZERS)
  include(cmake/Products.cmake)
endif()

if(RABBET_TESTS)
  enable_testing()
  add_subdirectory(tests)
endif()
if(RABBET_FUZZERS)
  add_subdirectory(tests/fuzz)
endif()
