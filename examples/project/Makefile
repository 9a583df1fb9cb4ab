# The same project for make:
#
#     cudaemu exec -- make -C examples/project test
NVCC ?= nvcc
NVCCFLAGS = -O2 -Iinclude -gencode arch=compute_80,code=sm_80 -gencode arch=compute_90,code=[sm_90,compute_90]

test: build/test_evaluate
	build/test_evaluate

build/test_evaluate: test/test_evaluate.cpp build/evaluate.o build/libhorner.a
	$(NVCC) $(NVCCFLAGS) -cudart static $< build/evaluate.o -Lbuild -lhorner -o $@

build/libhorner.a: build/horner.o
	$(NVCC) -lib $^ -o $@

build/%.o: src/%.cu include/polynomials.h
	mkdir -p build
	$(NVCC) $(NVCCFLAGS) -dc $< -o $@

.PHONY: test
