# cython: auto_pickle=False
"""Attributes, occupancy and device properties for cudaemu.api. _functions.pyi describes each name."""

from libc.stdint cimport int32_t, int64_t, uint8_t, uint64_t
from libcpp cimport bool
from libcpp.pair cimport pair
from libcpp.string cimport string
from libcpp.vector cimport vector

from cudaemu._core cimport KernelHandle
from cudaemu._runtime cimport Dim3, Function, FunctionInfo, LaunchConfig, raise_in_python


cdef extern from "runtime/profile.h" namespace "cudaemu" nogil:
    cdef cppclass Architecture:
        int max_warps

    cdef cppclass Profile:
        const Architecture& architecture()

    const Profile* find_profile "&cudaemu::find_profile"(string) except +raise_in_python
    const Profile* current_profile "&cudaemu::current_profile"() except +raise_in_python
    void select_profile(const Profile&)


cdef extern from "runtime/device_properties.h" namespace "cudaemu" nogil:
    cdef enum class DeviceAttribute:
        pass

    int device_attribute(DeviceAttribute, int) except +raise_in_python
    vector[pair[string, vector[int64_t]]] listed_device_properties(int) except +raise_in_python
    vector[pair[string, int]] listed_device_attributes()


cdef extern from "runtime/occupancy.h" namespace "cudaemu" nogil:
    cdef struct KernelNeeds:
        int registers, static_shared, barriers, max_dynamic_shared, carveout

    cdef struct SuggestedLaunch:
        int min_grid_size, block_size

    cdef cppclass Occupancy:
        int allowed[5]

    cdef struct Column "cudaemu::OccupancySweep::Column":
        const int64_t* values
        int64_t step

    cdef struct OccupancySweep:
        int64_t rows
        Column registers, block_size, static_shared, dynamic_shared, max_dynamic_shared, carveout, barriers
        int32_t* blocks
        uint8_t* warps
        uint8_t* limiter

    Occupancy occupancy(const Architecture&, const KernelNeeds&, int, uint64_t)
    int allocated_registers(int)
    int allocated_shared(const Architecture&, int)
    void sweep_occupancy(const Architecture&, const OccupancySweep&) except +raise_in_python


cdef extern from "runtime/function_attributes.h" namespace "cudaemu" nogil:
    cdef enum class FunctionAttribute:
        pass

    cdef enum class CachePreference:
        pass

    cdef struct AttributeValues:
        size_t sharedSizeBytes, constSizeBytes, localSizeBytes
        int maxThreadsPerBlock, numRegs, ptxVersion, binaryVersion, cacheModeCA
        int maxDynamicSharedSizeBytes, preferredShmemCarveout
        int clusterDimMustBeSet, requiredClusterWidth, requiredClusterHeight, requiredClusterDepth
        int clusterSchedulingPolicyPreference, nonPortableClusterSizeAllowed

    cdef struct KernelResources:
        int spill_stores, spill_loads

    cdef cppclass SharedForBlock "std::function<uint64_t(int)>":
        pass

    cdef cppclass FunctionAttributes:
        bool has_resources() except +raise_in_python
        KernelResources resources() except +raise_in_python
        AttributeValues values(int) except +raise_in_python
        KernelNeeds needs(int) except +raise_in_python
        void set(int, FunctionAttribute, int) except +raise_in_python
        void set_cache_preference(int, CachePreference) except +raise_in_python
        int active_blocks(int, int, uint64_t, unsigned) except +raise_in_python
        int available_dynamic_shared(int, int, int) except +raise_in_python
        SuggestedLaunch best_block_size(int, SharedForBlock, int, unsigned) except +raise_in_python
        int active_clusters(int, const LaunchConfig&) except +raise_in_python
        int largest_cluster(int, const LaunchConfig&) except +raise_in_python

    void reset_function_attributes()
    CachePreference device_cache_preference(int) except +raise_in_python
    void set_device_cache_preference(int, CachePreference) except +raise_in_python


cdef extern from * nogil:
    """
    inline cudaemu::FunctionAttributes* attributes_in(cudaemu::Function& kernel) { return &kernel.attributes(); }
    inline int current_device() { return cudaemu::current_context().device(); }
    inline std::function<uint64_t(int)> by_warps(const std::vector<uint64_t>& bytes) {
        return [&](int block_size) { return bytes[cudaemu::warps_in(block_size) - 1]; };
    }
    """
    FunctionAttributes* attributes_in(Function&)
    int current_device() except +raise_in_python
    SharedForBlock by_warps(const vector[uint64_t]&)


cdef FunctionAttributes* attributes_of(kernel) except NULL:
    if not isinstance(kernel, KernelHandle) or not (<KernelHandle>kernel).function:
        from cudaemu.api.attributes import not_a_kernel
        raise not_a_kernel(kernel)
    return attributes_in((<KernelHandle>kernel).function.get()[0])


cdef FunctionAttributes* assembled(kernel) except NULL:
    """After this, queries are too quick to be worth releasing the GIL for."""
    cdef FunctionAttributes* attributes = attributes_of(kernel)
    if not attributes.has_resources():
        with nogil:
            attributes.resources()
    return attributes


def use_profile(str name):
    select_profile(find_profile(name.encode())[0])


def properties(int device):
    return {name.decode(): values for name, values in <list>listed_device_properties(device)}


def attribute_numbers():
    return {name.decode(): number for name, number in <list>listed_device_attributes()}


def attribute_of_device(int attribute, int device):
    return device_attribute(<DeviceAttribute>attribute, device)


def get_device_cache():
    return <int>device_cache_preference(current_device())


def set_device_cache(int preference):
    set_device_cache_preference(current_device(), <CachePreference>preference)


def reset_attributes():
    reset_function_attributes()


def get_attributes(kernel):
    return assembled(kernel).values(current_device())


def parameter_layout(kernel):
    attributes_of(kernel)
    cdef const FunctionInfo* info = &(<KernelHandle>kernel).function.get().info()
    return [(info.parameters[i].gpu_offset, info.parameters[i].size) for i in range(info.parameters.size())]


def set_attribute(kernel, int attribute, int value):
    cdef FunctionAttributes* attributes = attributes_of(kernel)
    with nogil:
        attributes.set(current_device(), <FunctionAttribute>attribute, value)


def set_cache(kernel, int preference):
    attributes_of(kernel).set_cache_preference(current_device(), <CachePreference>preference)


def active_blocks(kernel, int block_size, uint64_t dynamic_shared, unsigned flags):
    return assembled(kernel).active_blocks(current_device(), block_size, dynamic_shared, flags)


def available_shared(kernel, int blocks, int block_size):
    return assembled(kernel).available_dynamic_shared(current_device(), blocks, block_size)


def best_block_size(kernel, vector[uint64_t] shared, int limit, unsigned flags):
    shared.resize(32, shared.back() if shared.size() else 0)
    cdef SuggestedLaunch best = assembled(kernel).best_block_size(current_device(), by_warps(shared), limit, flags)
    return best.min_grid_size, best.block_size


cdef Dim3 as_dim3(sizes) except *:
    cdef Dim3 dimensions
    dimensions.x, dimensions.y, dimensions.z = sizes
    return dimensions


def clusters(kernel, grid, block, uint64_t dynamic_shared, cluster, bint largest):
    cdef LaunchConfig config
    config.grid, config.block, config.cluster = as_dim3(grid), as_dim3(block), as_dim3(cluster)
    config.dynamic_shared = dynamic_shared
    if largest:
        return assembled(kernel).largest_cluster(current_device(), config)
    return assembled(kernel).active_clusters(current_device(), config)


def needs(kernel):
    return assembled(kernel).needs(current_device())


def spills(kernel):
    cdef KernelResources resources = assembled(kernel).resources()
    return resources.spill_stores, resources.spill_loads


def allocation(int registers, int shared):
    return allocated_registers(registers), allocated_shared(current_profile().architecture(), shared)


def blocks_allowed(kernel, int block_size, uint64_t dynamic_shared):
    cdef KernelNeeds asked = assembled(kernel).needs(current_device())
    cdef Occupancy found = occupancy(current_profile().architecture(), asked, max(block_size, 1), dynamic_shared)
    return [found.allowed[i] for i in range(5)]


def max_warps(str profile):
    return find_profile(profile.encode()).architecture().max_warps


cdef Column column(const int64_t[:] values) except *:
    return Column(&values[0], values.strides[0] // <Py_ssize_t>sizeof(int64_t))


def sweep(str profile, registers, block_size, static_shared, dynamic_shared, max_dynamic_shared, carveout, barriers,
          int32_t[::1] blocks, uint8_t[::1] warps, uint8_t[::1] limiter):
    cdef const Profile* device = find_profile(profile.encode())
    cdef OccupancySweep rows = OccupancySweep(
        blocks.shape[0], column(registers), column(block_size), column(static_shared), column(dynamic_shared),
        column(max_dynamic_shared), column(carveout), column(barriers), &blocks[0], &warps[0], &limiter[0])
    with nogil:
        sweep_occupancy(device.architecture(), rows)
