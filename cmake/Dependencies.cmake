# Finds what the build needs. Whatever is missing is reported with the package that provides it.

function(rabbet_missing what package)
  message(FATAL_ERROR "Rabbet needs ${what}. On Debian or Ubuntu: sudo apt-get install ${package}")
endfunction()

function(rabbet_headers target header package)
  find_path(${target}_DIR ${header})
  if(NOT ${target}_DIR)
    rabbet_missing("the header ${header}" ${package})
  endif()
  add_library(${target} INTERFACE)
  target_include_directories(${target} SYSTEM INTERFACE ${${target}_DIR})
endfunction()

function(rabbet_archive variable name package)
  find_library(${variable} lib${name}.a)
  if(NOT ${variable})
    rabbet_missing("the static library lib${name}.a" ${package})
  endif()
endfunction()

find_package(Threads REQUIRED)
rabbet_headers(fmt_headers fmt/core.h libfmt-dev)
rabbet_headers(protozero_headers protozero/pbf_reader.hpp libprotozero-dev)
rabbet_headers(cli11_headers CLI/App.hpp libcli11-dev)
rabbet_headers(xxhash_headers xxhash.h libxxhash-dev)
rabbet_headers(zlib_headers zlib.h zlib1g-dev)
rabbet_archive(ZLIB_ARCHIVE z zlib1g-dev)
rabbet_archive(ZSTD_ARCHIVE zstd libzstd-dev)

# LLVM is linked statically, so that a wheel works on a machine without it.
# Its C++ interface changes with each release, so only those that src/codegen has been tested with are taken.
set(llvm_releases 19 20 21)
list(TRANSFORM llvm_releases PREPEND llvm-config- OUTPUT_VARIABLE llvm_configs)
find_program(LLVM_CONFIG NAMES ${llvm_configs} llvm-config)
set(llvm_version none)
if(LLVM_CONFIG)
  execute_process(COMMAND ${LLVM_CONFIG} --version OUTPUT_VARIABLE llvm_version OUTPUT_STRIP_TRAILING_WHITESPACE)
  execute_process(COMMAND ${LLVM_CONFIG} --includedir OUTPUT_VARIABLE llvm_includes OUTPUT_STRIP_TRAILING_WHITESPACE)
endif()
string(REGEX MATCH "^[0-9]+" llvm_release "${llvm_version}")
if(NOT llvm_release IN_LIST llvm_releases OR NOT EXISTS "${llvm_includes}/llvm/IR/Module.h")
  unset(LLVM_CONFIG CACHE)
  list(JOIN llvm_releases ", " tested)
  rabbet_missing("one of LLVM ${tested} with its headers, and found ${llvm_version}. -DLLVM_CONFIG=PATH names another"
                 llvm-19-dev)
endif()
execute_process(COMMAND ${LLVM_CONFIG} --link-static --libfiles x86codegen aarch64codegen nvptxcodegen runtimedyld
                OUTPUT_VARIABLE llvm_archives OUTPUT_STRIP_TRAILING_WHITESPACE COMMAND_ERROR_IS_FATAL ANY)
separate_arguments(llvm_archives)
if(CMAKE_CROSSCOMPILING)
  # The target's LLVM lies under its root as this machine's does here.
  list(TRANSFORM llvm_archives PREPEND ${CMAKE_FIND_ROOT_PATH})
  string(PREPEND llvm_includes ${CMAKE_FIND_ROOT_PATH})
endif()
add_library(llvm_static INTERFACE)
target_include_directories(llvm_static SYSTEM INTERFACE ${llvm_includes})
target_link_libraries(llvm_static INTERFACE ${llvm_archives} ${ZLIB_ARCHIVE} ${ZSTD_ARCHIVE})
