# An ordinary CUDA project, with nothing of cudaemu in it:
#
#     cudaemu exec -- cmake -S examples/project -B build/project
#     cmake --build build/project && ctest --test-dir build/project
cmake_minimum_required(VERSION 3.24)
project(polynomials LANGUAGES CXX CUDA)
find_package(CUDAToolkit REQUIRED)

set(CMAKE_CUDA_ARCHITECTURES 80 90)
set(CMAKE_CUDA_SEPARABLE_COMPILATION ON)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
include_directories(include)

add_library(horner STATIC src/horner.cu)

add_library(evaluate SHARED src/evaluate.cu)
target_link_libraries(evaluate PRIVATE horner)

add_executable(test_evaluate test/test_evaluate.cpp)
target_link_libraries(test_evaluate PRIVATE evaluate CUDA::cudart)

enable_testing()
add_test(NAME evaluate COMMAND test_evaluate)
