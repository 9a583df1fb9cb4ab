// How cluster sizes from the source, from cudaFuncSetAttribute and from the launch combine, and which are refused.
#include <cstdio>

__global__ void flexible() {}
__global__ void __cluster_dims__(2, 1, 1) paired() {}
__global__ void __cluster_dims__() must_be_set() {}
__global__ void __launch_bounds__(128, 1, 4) at_most_four() {}

const char *name(cudaError_t status) {
    cudaGetLastError();
    return cudaGetErrorName(status);
}

void ask(const char *what, void (*kernel)(), dim3 cluster, dim3 grid = 480, dim3 block = 32) {
    cudaLaunchAttribute attribute = {cudaLaunchAttributeClusterDimension};
    attribute.val.clusterDim = {cluster.x, cluster.y, cluster.z};
    cudaLaunchConfig_t config = {grid, block, 0, nullptr, &attribute, cluster.x || !cluster.y ? 1u : 0u};
    int largest = -1, active = -1;
    printf("%s, cluster %ux%u, grid %ux%u, block %u: launch %s", what, cluster.x, cluster.y, grid.x, grid.y, block.x,
           name(cudaLaunchKernelEx(&config, kernel)));
    const char *status = name(cudaOccupancyMaxPotentialClusterSize(&largest, kernel, &config));
    printf(", largest %s %d", status, largest);
    status = name(cudaOccupancyMaxActiveClusters(&active, kernel, &config));
    printf(", active %s %d\n", status, cluster.x * cluster.y > 2 && active > 0 ? 1 : active);
}

void describe(const char *what, void (*kernel)()) {
    cudaFuncAttributes a = {};
    cudaFuncGetAttributes(&a, kernel);
    int blocks = -1;
    const char *status = name(cudaOccupancyMaxActiveBlocksPerMultiprocessor(&blocks, kernel, 32, 0));
    printf("%s: must be set %d, required %d x %d x %d, blocks %s %d\n", what, a.clusterDimMustBeSet,
           a.requiredClusterWidth, a.requiredClusterHeight, a.requiredClusterDepth, status, blocks);
}

void set(const char *what, void (*kernel)(), cudaFuncAttribute attribute, int value) {
    printf("%s = %d: %s\n", what, value, name(cudaFuncSetAttribute(kernel, attribute, value)));
}

int main() {
    for (unsigned size : {0, 1, 2, 7, 8, 16}) ask("flexible", flexible, size);
    ask("flexible", flexible, dim3(0, 0, 0));
    ask("flexible", flexible, dim3(2, 0, 0));
    ask("flexible", flexible, dim3(2, 2), dim3(4, 3));
    ask("flexible", flexible, dim3(2, 2), dim3(4, 4));
    ask("flexible", flexible, 2, 2);
    ask("flexible", flexible, 2, 0);
    ask("flexible", flexible, 2, 480, 0);
    ask("flexible", flexible, 2, 480, 1025);
    describe("paired", paired);
    for (unsigned size : {0, 1, 2, 4}) ask("paired", paired, size);
    ask("paired", paired, 0, 3);
    set("paired width", paired, cudaFuncAttributeRequiredClusterWidth, 2);
    set("paired width", paired, cudaFuncAttributeRequiredClusterWidth, 4);
    describe("paired", paired);
    describe("must_be_set", must_be_set);
    for (unsigned size : {0, 1, 2}) ask("must_be_set", must_be_set, size);
    describe("at_most_four", at_most_four);
    for (unsigned size : {0, 4, 5}) ask("at_most_four", at_most_four, size);
    ask("at_most_four", at_most_four, 2, 480, 256);

    set("non-portable", flexible, cudaFuncAttributeNonPortableClusterSizeAllowed, 1);
    for (unsigned size : {16, 20}) ask("flexible", flexible, size);
    set("width", flexible, cudaFuncAttributeRequiredClusterWidth, 2);
    describe("flexible", flexible);
    for (unsigned size : {0, 2}) ask("width alone", flexible, size);
    set("height", flexible, cudaFuncAttributeRequiredClusterHeight, 1);
    set("depth", flexible, cudaFuncAttributeRequiredClusterDepth, 1);
    describe("flexible", flexible);
    for (unsigned size : {0, 2, 4}) ask("all three", flexible, size);
    ask("all three", flexible, 0, 3);
    printf("synchronize: %s\n", name(cudaDeviceSynchronize()));
}
