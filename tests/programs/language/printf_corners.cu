// Device printf with starred widths and null pointers, and the aligned device allocator.
// Recorded on an H200.
#include <cstdio>

__global__ void corners(int width, const char *nothing) {
  printf("[%*d] [%-*d] [%.*f]\n", width, 1, width, 2, width, 0.5);
  printf("%s %p %p\n", nothing, nothing, nothing + 255);
  printf("%5c|%-5c|%%|%5s|\n", 'a', 'b', "");
  void *block = __nv_aligned_device_malloc(100, 1024);
  printf("aligned: %d\n", block && (size_t)block % 1024 == 0);
  free(block);
}

int main() {
  corners<<<1, 1>>>(4, nullptr);
  printf("%s\n", cudaGetErrorName(cudaDeviceSynchronize()));
}
