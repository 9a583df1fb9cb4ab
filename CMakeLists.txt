cmake_minimum_required(VERSION 3.26)
project(cudaemu LANGUAGES CXX)

set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)

find_package(Threads REQUIRED)
find_package(Python REQUIRED COMPONENTS Interpreter Development.Module)

include_directories(csrc)
add_compile_options(-fno-semantic-interposition)
# An RPATH, unlike a RUNPATH, wins over LD_LIBRARY_PATH, which may name NVIDIA's libraries.
add_link_options(LINKER:--disable-new-dtags)
set(CMAKE_INSTALL_RPATH "$ORIGIN")
set(CMAKE_BUILD_WITH_INSTALL_RPATH ON)

# The device profiles, which Python reads too: each row after the heading becomes an initializer.
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS src/cudaemu/devices.csv)
file(READ src/cudaemu/devices.csv devices)
string(REGEX MATCH "\n.*" devices "${devices}")
string(REGEX REPLACE "([^\r\n]+)" "{\\1}," devices "${devices}")
file(CONFIGURE OUTPUT generated/devices.inc CONTENT "${devices}")
include_directories(${CMAKE_CURRENT_BINARY_DIR}/generated)

# The core. Its worker threads outlive any dlclose, so it is never unloaded.
file(GLOB_RECURSE core_sources CONFIGURE_DEPENDS csrc/runtime/*.cpp csrc/engine/*.cpp csrc/checks/*.cpp)
add_library(cudaemu SHARED ${core_sources})
target_link_libraries(cudaemu PUBLIC Threads::Threads ${CMAKE_DL_LIBS})
target_link_options(cudaemu PRIVATE LINKER:-Bsymbolic-functions LINKER:-z,nodelete)
# Parsing these is much of the build. A compiler cache saves more, but not together with them.
if(NOT CMAKE_CXX_COMPILER_LAUNCHER)
  set_target_properties(cudaemu PROPERTIES DEFINE_SYMBOL "")
  target_precompile_headers(cudaemu PRIVATE
    <algorithm> <array> <atomic> <chrono> <functional> <map> <memory> <mutex> <optional> <span> <string> <vector>)
endif()
# Checked kernels spend their time here, so even a development build optimises it.
file(GLOB hot_sources csrc/checks/shadow.cpp csrc/checks/block_*.cpp)
set_source_files_properties(${hot_sources} PROPERTIES COMPILE_OPTIONS -O3)
install(TARGETS cudaemu DESTINATION cudaemu/lib)
install(FILES csrc/engine/abi.h csrc/engine/address_map.h DESTINATION cudaemu/lib)  # The compiler reads them.

# A stand-in for NVIDIA's lib`name`.so.`major`, made from csrc/abi/`name`/. It exports the symbols that match
# `patterns`, with its SONAME as their version tag if NVIDIA's has one (VERSIONED).
#
# Programs link against lib`name`-direct.so. That has no SONAME, so the linker records its absolute path and the
# program runs without LD_LIBRARY_PATH. It is an ELF filter: each of its symbols resolves to the stand-in's.
function(add_abi_library name major patterns)
  cmake_parse_arguments(PARSE_ARGV 3 arg VERSIONED "" "")
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS csrc/abi/${name}/*.cpp)
  set(soname lib${name}.so.${major})
  if(arg_VERSIONED)
    set(tag ${soname})
  endif()
  set(exports ${CMAKE_CURRENT_BINARY_DIR}/${name}.map)
  file(CONFIGURE OUTPUT ${exports} CONTENT "${tag} { global: ${patterns}; local: *; };\n")

  add_library(${name}-objects OBJECT ${sources})
  target_link_libraries(${name}-objects PUBLIC cudaemu)
  if(NOT CMAKE_CXX_COMPILER_LAUNCHER)
    target_precompile_headers(${name}-objects REUSE_FROM cudaemu)
  endif()
  target_link_options(${name}-objects INTERFACE LINKER:--version-script=${exports} LINKER:-Bsymbolic-functions)

  add_library(${name} SHARED)
  set_target_properties(${name} PROPERTIES SUFFIX .so.${major})
  target_link_libraries(${name} PRIVATE ${name}-objects)

  add_library(${name}-direct MODULE)
  target_link_libraries(${name}-direct PRIVATE ${name}-objects)
  target_link_options(${name}-direct PRIVATE LINKER:--filter=${soname})
  install(TARGETS ${name} ${name}-direct DESTINATION cudaemu/lib)
endfunction()

add_abi_library(cudart 13 "cuda*; __cuda*" VERSIONED)
add_abi_library(cuda 1 "cu[A-Z]*")
# The driver forwards the calls that the two APIs share to its own, hidden copy of the runtime's entry points.
target_link_libraries(cuda-objects INTERFACE $<TARGET_OBJECTS:cudart-objects>)
add_dependencies(cuda-objects cudart-objects)
add_abi_library(nvrtc 13 "nvrtc*" VERSIONED)

# What the two cuBLAS libraries share.
file(GLOB blas_sources CONFIGURE_DEPENDS csrc/blas/*.cpp)
add_library(blas STATIC ${blas_sources})
add_abi_library(cublas 13 "cublas*" VERSIONED)
add_abi_library(cublasLt 13 "cublasLt*" VERSIONED)
target_link_libraries(cublas-objects INTERFACE blas)
target_link_libraries(cublasLt-objects INTERFACE blas)

# Each src/cudaemu/NAME.pyx is the extension module cudaemu.NAME.
file(GLOB extensions CONFIGURE_DEPENDS RELATIVE ${PROJECT_SOURCE_DIR} src/cudaemu/*.pyx)
foreach(source ${extensions})
  cmake_path(GET source STEM name)
  set(generated ${CMAKE_CURRENT_BINARY_DIR}/${name}.cpp)
  file(GLOB declarations CONFIGURE_DEPENDS src/cudaemu/*.pxd src/cudaemu/*.pxi)
  add_custom_command(
    OUTPUT ${generated}
    COMMAND Python::Interpreter -m cython --cplus -3 -I src ${source} -o ${generated}
    DEPENDS ${source} ${declarations}
    WORKING_DIRECTORY ${PROJECT_SOURCE_DIR}
    VERBATIM)
  python_add_library(${name} MODULE WITH_SOABI ${generated})
  target_link_libraries(${name} PRIVATE cudaemu)
  set_target_properties(${name} PROPERTIES INSTALL_RPATH "$ORIGIN/lib" CXX_VISIBILITY_PRESET hidden)
  install(TARGETS ${name} DESTINATION cudaemu)
endforeach()
