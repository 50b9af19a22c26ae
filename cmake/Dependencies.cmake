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
rabbet_archive(ZLIB_ARCHIVE z zlib1g-dev)
rabbet_archive(ZSTD_ARCHIVE zstd libzstd-dev)

# LLVM is linked statically, so that a wheel works on a machine without it.
find_program(LLVM_CONFIG NAMES llvm-config-19 llvm-config-20 llvm-config-21 llvm-config)
if(LLVM_CONFIG)
  execute_process(COMMAND ${LLVM_CONFIG} --version OUTPUT_VARIABLE llvm_version OUTPUT_STRIP_TRAILING_WHITESPACE)
  execute_process(COMMAND ${LLVM_CONFIG} --includedir OUTPUT_VARIABLE llvm_includes OUTPUT_STRIP_TRAILING_WHITESPACE)
endif()
if(NOT LLVM_CONFIG OR llvm_version VERSION_LESS 19 OR NOT EXISTS "${llvm_includes}/llvm/IR/Module.h")
  unset(LLVM_CONFIG CACHE)
  rabbet_missing("LLVM 19 or later" llvm-19-dev)
endif()
execute_process(COMMAND ${LLVM_CONFIG} --link-static --libfiles x86codegen aarch64codegen runtimedyld
                OUTPUT_VARIABLE llvm_archives OUTPUT_STRIP_TRAILING_WHITESPACE COMMAND_ERROR_IS_FATAL ANY)
separate_arguments(llvm_archives)
add_library(llvm_static INTERFACE)
target_include_directories(llvm_static SYSTEM INTERFACE ${llvm_includes})
target_link_libraries(llvm_static INTERFACE ${llvm_archives} ${ZLIB_ARCHIVE} ${ZSTD_ARCHIVE})
