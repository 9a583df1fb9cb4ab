// The entry points of libcublas that cudaemu lacks.
#include "blas/status.h"

namespace cudaemu::blas {

#define ONE CUBLAS_UNIMPLEMENTED
#define BOTH(name) ONE(name) ONE(name##_64)

// clang-format off
BOTH(cublasAsumEx) BOTH(cublasAxpyEx) BOTH(cublasCgbmv_v2) ONE(cublasCgelsBatched) BOTH(cublasCgemm3mBatched)
BOTH(cublasCgemm3mEx) BOTH(cublasCgemm3mStridedBatched) ONE(cublasCgeqrfBatched) BOTH(cublasChbmv_v2)
BOTH(cublasCher2k_v2) BOTH(cublasCherk3mEx) BOTH(cublasCherkEx) BOTH(cublasCherkx) BOTH(cublasChpmv_v2)
BOTH(cublasChpr2_v2) BOTH(cublasChpr_v2) ONE(cublasCmatinvBatched) BOTH(cublasCopyEx) BOTH(cublasCrot_v2)
ONE(cublasCrotg_v2) BOTH(cublasCsymv_v2) BOTH(cublasCsyr2_v2) BOTH(cublasCsyr2k_v2) BOTH(cublasCsyr_v2)
BOTH(cublasCsyrk3mEx) BOTH(cublasCsyrkEx) BOTH(cublasCsyrkx) BOTH(cublasCtbmv_v2) BOTH(cublasCtbsv_v2)
BOTH(cublasCtpmv_v2) BOTH(cublasCtpsv_v2) ONE(cublasCtpttr) ONE(cublasCtrttp) BOTH(cublasDgbmv_v2)
ONE(cublasDgelsBatched) BOTH(cublasDgemmGroupedBatched) ONE(cublasDgeqrfBatched) ONE(cublasDmatinvBatched)
BOTH(cublasDotEx) BOTH(cublasDotcEx) ONE(cublasDrotg_v2) BOTH(cublasDrotm_v2) ONE(cublasDrotmg_v2) BOTH(cublasDsbmv_v2)
BOTH(cublasDspmv_v2) BOTH(cublasDspr2_v2) BOTH(cublasDspr_v2) BOTH(cublasDsyr2k_v2) BOTH(cublasDsyrkx)
BOTH(cublasDtbmv_v2) BOTH(cublasDtbsv_v2) BOTH(cublasDtpmv_v2) BOTH(cublasDtpsv_v2) ONE(cublasDtpttr) ONE(cublasDtrttp)
BOTH(cublasGemmGroupedBatchedEx) ONE(cublasGetEmulationSpecialValuesSupport) ONE(cublasGetEmulationStrategy)
ONE(cublasGetFixedPointEmulationMantissaBitCountPointer) ONE(cublasGetFixedPointEmulationMantissaBitOffset)
ONE(cublasGetFixedPointEmulationMantissaControl) ONE(cublasGetFixedPointEmulationMaxMantissaBitCount)
ONE(cublasGetLoggerCallback) BOTH(cublasHSHgemvBatched) BOTH(cublasHSHgemvStridedBatched) BOTH(cublasHSSgemvBatched)
BOTH(cublasHSSgemvStridedBatched) BOTH(cublasIamaxEx) BOTH(cublasIaminEx) ONE(cublasLoggerConfigure) BOTH(cublasNrm2Ex)
BOTH(cublasRotEx) ONE(cublasRotgEx) BOTH(cublasRotmEx) ONE(cublasRotmgEx) BOTH(cublasScalEx)
ONE(cublasSetEmulationSpecialValuesSupport) ONE(cublasSetEmulationStrategy)
ONE(cublasSetFixedPointEmulationMantissaBitCountPointer) ONE(cublasSetFixedPointEmulationMantissaBitOffset)
ONE(cublasSetFixedPointEmulationMantissaControl) ONE(cublasSetFixedPointEmulationMaxMantissaBitCount)
ONE(cublasSetLoggerCallback) BOTH(cublasSgbmv_v2) ONE(cublasSgelsBatched) BOTH(cublasSgemmGroupedBatched)
ONE(cublasSgeqrfBatched) ONE(cublasSmatinvBatched) ONE(cublasSrotg_v2) BOTH(cublasSrotm_v2) ONE(cublasSrotmg_v2)
BOTH(cublasSsbmv_v2) BOTH(cublasSspmv_v2) BOTH(cublasSspr2_v2) BOTH(cublasSspr_v2) BOTH(cublasSsyr2k_v2)
BOTH(cublasSsyrkx) BOTH(cublasStbmv_v2) BOTH(cublasStbsv_v2) BOTH(cublasStpmv_v2) BOTH(cublasStpsv_v2) ONE(cublasStpttr)
ONE(cublasStrttp) BOTH(cublasSwapEx) BOTH(cublasTSSgemvBatched) BOTH(cublasTSSgemvStridedBatched)
BOTH(cublasTSTgemvBatched) BOTH(cublasTSTgemvStridedBatched) ONE(cublasUint8gemmBias) ONE(cublasXerbla)
ONE(cublasXtChemm) ONE(cublasXtCher2k) ONE(cublasXtCherk) ONE(cublasXtCherkx) ONE(cublasXtCspmm) ONE(cublasXtCsymm)
ONE(cublasXtCsyr2k) ONE(cublasXtCsyrk) ONE(cublasXtCsyrkx) ONE(cublasXtCtrmm) ONE(cublasXtCtrsm) ONE(cublasXtDspmm)
ONE(cublasXtDsymm) ONE(cublasXtDsyr2k) ONE(cublasXtDsyrk) ONE(cublasXtDsyrkx) ONE(cublasXtDtrmm) ONE(cublasXtDtrsm)
ONE(cublasXtGetNumBoards) ONE(cublasXtGetPinningMemMode) ONE(cublasXtMaxBoards) ONE(cublasXtSetCpuRatio)
ONE(cublasXtSetCpuRoutine) ONE(cublasXtSetPinningMemMode) ONE(cublasXtSspmm) ONE(cublasXtSsymm) ONE(cublasXtSsyr2k)
ONE(cublasXtSsyrk) ONE(cublasXtSsyrkx) ONE(cublasXtStrmm) ONE(cublasXtStrsm) ONE(cublasXtZhemm) ONE(cublasXtZher2k)
ONE(cublasXtZherk) ONE(cublasXtZherkx) ONE(cublasXtZspmm) ONE(cublasXtZsymm) ONE(cublasXtZsyr2k) ONE(cublasXtZsyrk)
ONE(cublasXtZsyrkx) ONE(cublasXtZtrmm) ONE(cublasXtZtrsm) BOTH(cublasZgbmv_v2) ONE(cublasZgelsBatched)
ONE(cublasZgeqrfBatched) BOTH(cublasZhbmv_v2) BOTH(cublasZher2k_v2) BOTH(cublasZherkx) BOTH(cublasZhpmv_v2)
BOTH(cublasZhpr2_v2) BOTH(cublasZhpr_v2) ONE(cublasZmatinvBatched) BOTH(cublasZrot_v2) ONE(cublasZrotg_v2)
BOTH(cublasZsymv_v2) BOTH(cublasZsyr2_v2) BOTH(cublasZsyr2k_v2) BOTH(cublasZsyr_v2) BOTH(cublasZsyrkx)
BOTH(cublasZtbmv_v2) BOTH(cublasZtbsv_v2) BOTH(cublasZtpmv_v2) BOTH(cublasZtpsv_v2) ONE(cublasZtpttr) ONE(cublasZtrttp)
// clang-format on

}  // namespace cudaemu::blas
