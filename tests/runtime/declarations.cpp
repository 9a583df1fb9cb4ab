// Holds cudaemu's own declarations against the toolkit's. It only has to compile.
#include "abi/cudart/copies.cpp"
#include "abi/cudart/devices.cpp"
#include "abi/cudart/graph_nodes.cpp"
#include "abi/cudart/graphs.cpp"
#include "abi/cudart/memory.cpp"

// After ours, which its macros would disturb.
#include <driver_types.h>

namespace core = cudaemu;
namespace api = cudaemu::cudart;

#define SAME(ours, theirs) static_assert(static_cast<long>(ours) == static_cast<long>(theirs));
#define SIZE(ours, theirs) static_assert(sizeof(ours) == sizeof(theirs) && alignof(ours) == alignof(theirs));
#define FIELD(ours, field, theirs, their_field) SIZE(ours, theirs) SAME(offsetof(ours, field), offsetof(theirs, their_field))
#define TWIN(type, field) FIELD(api::type, field, ::type, field)

#define CUDAEMU_ERROR(name, code, message) SAME(core::name, ::name)
#include "runtime/errors.def"

SAME(core::Limit::stack_size, cudaLimitStackSize)
SAME(core::Limit::printf_fifo_size, cudaLimitPrintfFifoSize)
SAME(core::Limit::malloc_heap_size, cudaLimitMallocHeapSize)
SAME(core::Limit::synchronization_depth, cudaLimitDevRuntimeSyncDepth)
SAME(core::Limit::pending_launch_count, cudaLimitDevRuntimePendingLaunchCount)
SAME(core::Limit::l2_fetch_granularity, cudaLimitMaxL2FetchGranularity)
SAME(core::Limit::persisting_l2_size, cudaLimitPersistingL2CacheSize)

SAME(core::Direction::host_to_host, cudaMemcpyHostToHost)
SAME(core::Direction::host_to_device, cudaMemcpyHostToDevice)
SAME(core::Direction::device_to_host, cudaMemcpyDeviceToHost)
SAME(core::Direction::device_to_device, cudaMemcpyDeviceToDevice)
SAME(core::Direction::inferred, cudaMemcpyDefault)

SAME(core::MemoryType::unregistered, cudaMemoryTypeUnregistered)
SAME(core::MemoryType::host, cudaMemoryTypeHost)
SAME(core::MemoryType::device, cudaMemoryTypeDevice)
SAME(core::MemoryType::managed, cudaMemoryTypeManaged)

SAME(core::CommandKind::kernel, cudaGraphNodeTypeKernel)
SAME(core::CommandKind::copy, cudaGraphNodeTypeMemcpy)
SAME(core::CommandKind::fill, cudaGraphNodeTypeMemset)
SAME(core::CommandKind::host, cudaGraphNodeTypeHost)
SAME(core::CommandKind::graph, cudaGraphNodeTypeGraph)
SAME(core::CommandKind::empty, cudaGraphNodeTypeEmpty)
SAME(core::CommandKind::wait_event, cudaGraphNodeTypeWaitEvent)
SAME(core::CommandKind::record_event, cudaGraphNodeTypeEventRecord)
SAME(core::CommandKind::allocate, cudaGraphNodeTypeMemAlloc)
SAME(core::CommandKind::free, cudaGraphNodeTypeMemFree)
SAME(core::CommandKind::conditional, cudaGraphNodeTypeConditional)

SAME(core::AttributeId::access_policy_window, cudaLaunchAttributeAccessPolicyWindow)
SAME(core::AttributeId::cooperative, cudaLaunchAttributeCooperative)
SAME(core::AttributeId::synchronization_policy, cudaLaunchAttributeSynchronizationPolicy)
SAME(core::AttributeId::cluster_dimension, cudaLaunchAttributeClusterDimension)
SAME(core::AttributeId::programmatic_event, cudaLaunchAttributeProgrammaticEvent)
SAME(core::AttributeId::priority, cudaLaunchAttributePriority)
SAME(core::AttributeId::memory_sync_domain_map, cudaLaunchAttributeMemSyncDomainMap)
SAME(core::AttributeId::memory_sync_domain, cudaLaunchAttributeMemSyncDomain)
SAME(core::AttributeId::launch_completion_event, cudaLaunchAttributeLaunchCompletionEvent)
SAME(core::AttributeId::device_updatable_kernel_node, cudaLaunchAttributeDeviceUpdatableKernelNode)
SAME(core::AttributeId::preferred_carveout, cudaLaunchAttributePreferredSharedMemoryCarveout)
SAME(core::AttributeId::nvlink_scheduling, cudaLaunchAttributeNvlinkUtilCentricScheduling)

SAME(core::CaptureMode::global, cudaStreamCaptureModeGlobal)
SAME(core::CaptureMode::thread_only, cudaStreamCaptureModeThreadLocal)
SAME(core::CaptureMode::relaxed, cudaStreamCaptureModeRelaxed)

SAME(core::CaptureStatus::none, cudaStreamCaptureStatusNone)
SAME(core::CaptureStatus::active, cudaStreamCaptureStatusActive)
SAME(core::CaptureStatus::invalidated, cudaStreamCaptureStatusInvalidated)

SAME(core::ConditionalType::if_else, cudaGraphCondTypeIf)
SAME(core::ConditionalType::while_loop, cudaGraphCondTypeWhile)
SAME(core::ConditionalType::switch_case, cudaGraphCondTypeSwitch)

SAME(core::UpdateResult::error, cudaGraphExecUpdateError)
SAME(core::UpdateResult::topology_changed, cudaGraphExecUpdateErrorTopologyChanged)
SAME(core::UpdateResult::node_type_changed, cudaGraphExecUpdateErrorNodeTypeChanged)

SAME(core::Location::Type::none, cudaMemLocationTypeNone)
SAME(core::Location::Type::device, cudaMemLocationTypeDevice)
SAME(core::Location::Type::host, cudaMemLocationTypeHost)
SAME(core::Location::Type::host_numa, cudaMemLocationTypeHostNuma)
SAME(core::Location::Type::host_numa_current, cudaMemLocationTypeHostNumaCurrent)

SAME(core::Advice::set_read_mostly, cudaMemAdviseSetReadMostly)
SAME(core::Advice::unset_read_mostly, cudaMemAdviseUnsetReadMostly)
SAME(core::Advice::set_preferred_location, cudaMemAdviseSetPreferredLocation)
SAME(core::Advice::unset_preferred_location, cudaMemAdviseUnsetPreferredLocation)
SAME(core::Advice::set_accessed_by, cudaMemAdviseSetAccessedBy)
SAME(core::Advice::unset_accessed_by, cudaMemAdviseUnsetAccessedBy)

SAME(core::RangeAttribute::read_mostly, cudaMemRangeAttributeReadMostly)
SAME(core::RangeAttribute::accessed_by, cudaMemRangeAttributeAccessedBy)
SAME(core::RangeAttribute::last_prefetch_location_id, cudaMemRangeAttributeLastPrefetchLocationId)

SAME(core::PoolType::pinned, cudaMemAllocationTypePinned)
SAME(core::PoolType::managed, cudaMemAllocationTypeManaged)

SAME(core::PoolAttribute::release_threshold, cudaMemPoolAttrReleaseThreshold)
SAME(core::PoolAttribute::reserved, cudaMemPoolAttrReservedMemCurrent)
SAME(core::PoolAttribute::reserved_peak, cudaMemPoolAttrReservedMemHigh)
SAME(core::PoolAttribute::used, cudaMemPoolAttrUsedMemCurrent)
SAME(core::PoolAttribute::used_peak, cudaMemPoolAttrUsedMemHigh)

SAME(core::GraphMemoryAttribute::used, cudaGraphMemAttrUsedMemCurrent)
SAME(core::GraphMemoryAttribute::used_peak, cudaGraphMemAttrUsedMemHigh)
SAME(core::GraphMemoryAttribute::reserved, cudaGraphMemAttrReservedMemCurrent)
SAME(core::GraphMemoryAttribute::reserved_peak, cudaGraphMemAttrReservedMemHigh)

SAME(api::PeerAttribute::performance_rank, cudaDevP2PAttrPerformanceRank)
SAME(api::PeerAttribute::only_partial_atomics, cudaDevP2PAttrOnlyPartialNativeAtomicSupported)

SAME(core::kStreamNonBlocking, cudaStreamNonBlocking)
SAME(core::kEventBlockingSync, cudaEventBlockingSync)
SAME(core::kEventDisableTiming, cudaEventDisableTiming)
SAME(core::kEventInterprocess, cudaEventInterprocess)
SAME(core::kAutoFreeOnLaunch, cudaGraphInstantiateFlagAutoFreeOnLaunch)
SAME(core::kUploadOnInstantiate, cudaGraphInstantiateFlagUpload)
SAME(core::kDeviceLaunch, cudaGraphInstantiateFlagDeviceLaunch)
SAME(core::kUseNodePriority, cudaGraphInstantiateFlagUseNodePriority)

FIELD(core::Extent, depth, cudaExtent, depth)
FIELD(core::Position, z, cudaPos, z)
FIELD(core::Location, id, cudaMemLocation, id)
FIELD(core::Access, flags, cudaMemAccessDesc, flags)
FIELD(core::PoolProperties, max_size, cudaMemPoolProps, maxSize)
FIELD(core::LaunchAttribute, value, cudaLaunchAttribute, val)
FIELD(core::EdgeData, type, cudaGraphEdgeData, type)
FIELD(core::HostFunction, argument, cudaHostNodeParams, userData)
FIELD(core::UpdateInfo, from_node, cudaGraphExecUpdateResultInfo, errorFromNode)
FIELD(api::cudaPointerAttributes, known.host_pointer, cudaPointerAttributes, hostPointer)
FIELD(api::cudaMemcpy3DOperand, numbers, cudaMemcpy3DOperand, op.array.offset)

TWIN(cudaPitchedPtr, ysize)
TWIN(cudaMemcpy3DParms, dstPtr)
TWIN(cudaMemcpy3DParms, kind)
TWIN(cudaMemcpy3DPeerParms, srcDevice)
TWIN(cudaMemcpy3DPeerParms, dstDevice)
TWIN(cudaMemcpyAttributes, flags)
TWIN(cudaMemcpy3DBatchOp, srcAccessOrder)
TWIN(cudaLaunchConfig_t, stream)
TWIN(cudaLaunchConfig_t, numAttrs)
TWIN(cudaKernelNodeParams, sharedMemBytes)
TWIN(cudaKernelNodeParams, extra)
TWIN(cudaMemsetParams, elementSize)
TWIN(cudaMemAllocNodeParams, dptr)
TWIN(cudaGraphInstantiateParams, result_out)
TWIN(cudaGraphNodeParams, memcpy.copyParams)
TWIN(cudaGraphNodeParams, graph.ownership)
TWIN(cudaGraphNodeParams, conditional.phGraph_out)
