// The entry points of libcublasLt that cudaemu lacks.
#include "blas/status.h"

namespace cudaemu::blas {

#define ONE CUBLAS_UNIMPLEMENTED

// clang-format off
ONE(cublasLtDisableCpuInstructionsSetMask) ONE(cublasLtEmulationDescCreate) ONE(cublasLtEmulationDescDestroy)
ONE(cublasLtEmulationDescGetAttribute) ONE(cublasLtEmulationDescInit_internal) ONE(cublasLtEmulationDescSetAttribute)
ONE(cublasLtHeuristicsCacheGetCapacity) ONE(cublasLtHeuristicsCacheSetCapacity) ONE(cublasLtLoggerForceDisable)
ONE(cublasLtLoggerOpenFile) ONE(cublasLtLoggerSetCallback) ONE(cublasLtLoggerSetFile) ONE(cublasLtLoggerSetLevel)
ONE(cublasLtLoggerSetMask) ONE(cublasLtMatmulAlgoCapGetAttribute) ONE(cublasLtMatmulAlgoConfigGetAttribute)
ONE(cublasLtMatmulAlgoConfigSetAttribute) ONE(cublasLtMatmulAlgoGetIds) ONE(cublasLtMatmulAlgoInit)
ONE(cublasLtMatrixTransform) ONE(cublasLtMatrixTransformDescCreate) ONE(cublasLtMatrixTransformDescDestroy)
ONE(cublasLtMatrixTransformDescGetAttribute) ONE(cublasLtMatrixTransformDescInit_internal)
ONE(cublasLtMatrixTransformDescSetAttribute)
// clang-format on

}  // namespace cudaemu::blas
