// Prints the best time in seconds of thrust::sort and cub::DeviceReduce::Sum, on the count of elements that is given.
#include <algorithm>
#include <chrono>
#include <cstdio>
#include <cstdlib>
#include <numeric>
#include <random>
#include <vector>

#include <cub/device/device_reduce.cuh>
#include <thrust/device_vector.h>
#include <thrust/sort.h>

// Runs for long enough that the kernels are compiled and tuned.
template <class Prepare, class Job> void report(const char *name, double seconds, Prepare prepare, Job job) {
  using Clock = std::chrono::steady_clock;
  double best = 1e9;
  for (double spent = 0; spent < seconds;) {
    prepare();
    cudaDeviceSynchronize();
    const auto start = Clock::now();
    job();
    cudaDeviceSynchronize();
    const double time = std::chrono::duration<double>(Clock::now() - start).count();
    best = std::min(best, time);
    spent += std::min(time, seconds / 20);
  }
  printf("%s %g\n", name, best);
}

int main(int, char **arguments) {
  const int count = atoi(arguments[1]);
  const double seconds = atof(arguments[2]);
  std::vector<unsigned> host(count);
  std::generate(host.begin(), host.end(), std::mt19937());
  const thrust::device_vector<unsigned> given(host);
  thrust::device_vector<unsigned> keys(count), sum(1);

  report("sort", seconds, [&] { keys = given; }, [&] { thrust::sort(keys.begin(), keys.end()); });

  size_t size = 0;
  cub::DeviceReduce::Sum(nullptr, size, given.data().get(), sum.data().get(), count);
  thrust::device_vector<char> scratch(size);
  report("reduce", seconds, [] {},
         [&] { cub::DeviceReduce::Sum(scratch.data().get(), size, given.data().get(), sum.data().get(), count); });

  std::vector<unsigned> sorted(count);
  thrust::copy(keys.begin(), keys.end(), sorted.begin());
  std::sort(host.begin(), host.end());
  return sorted != host || sum[0] != std::accumulate(host.begin(), host.end(), 0u);
}
