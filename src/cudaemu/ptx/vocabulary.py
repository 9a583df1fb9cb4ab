"""The opcodes and special registers of the PTX ISA, whether or not cudaemu runs them."""

LATEST_KNOWN_VERSION = (9, 0)

_OPCODES = """
    abs activemask add addc alloca and applypriority atom bar barrier bfe bfi bfind bmsk bra brev brkpt brx call
    clusterlaunchcontrol clz cnot copysign cos cp createpolicy cvt cvta discard div dp2a dp4a elect ex2 exit fence fma
    fns getctarank griddepcontrol isspacep istypep ld ldmatrix ldu lg2 lop3 mad mad24 madc mapa match max mbarrier
    membar min mma mov movmatrix mul mul24 multimem nanosleep neg not or pmevent popc prefetch prefetchu prmt rcp red
    redux rem ret rsqrt sad selp set setmaxnreg setp shf shfl shl shr sin slct sqrt st stackrestore stacksave stmatrix
    sub subc suld suq sured sust szext tanh tcgen05 tensormap testp tex tld4 trap txq vabsdiff vabsdiff2 vabsdiff4 vadd
    vadd2 vadd4 vavrg2 vavrg4 vmad vmax vmax2 vmax4 vmin vmin2 vmin4 vote vset vset2 vset4 vshl vshr vsub vsub2 vsub4
    wgmma wmma xor
"""
OPCODES = frozenset(_OPCODES.split())

_VECTORS = "tid ntid ctaid nctaid clusterid nclusterid cluster_ctaid cluster_nctaid"
SPECIAL_VECTORS = frozenset(f"%{name}" for name in _VECTORS.split())

_SCALARS = """
    laneid warpid nwarpid smid nsmid gridid is_explicit_cluster cluster_ctarank cluster_nctarank lanemask_eq
    lanemask_le lanemask_lt lanemask_ge lanemask_gt clock clock_hi clock64 globaltimer globaltimer_lo globaltimer_hi
    reserved_smem_offset_begin reserved_smem_offset_end reserved_smem_offset_cap reserved_smem_offset_0
    reserved_smem_offset_1 total_smem_size aggr_smem_size dynamic_smem_size current_graph_exec
"""
SPECIAL_REGISTERS = frozenset(
    [
        *(f"%{name}" for name in _SCALARS.split()),
        *(f"{name}.{axis}" for name in SPECIAL_VECTORS for axis in "xyz"),
        *(f"%envreg{index}" for index in range(32)),
        *(f"%pm{index}{width}" for index in range(8) for width in ("", "_64")),
    ]
)
