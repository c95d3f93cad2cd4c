// What every target shares. One of nvidia.cl and portable.cl follows, with the same functions.
// NVIDIA is that vendor's compute capability times ten, or 0.

#define INLINE static inline __attribute__((always_inline))

// For long functions with many calls. A CPU gains nothing from copies, and compiles them slowly.
#if IS_GPU
#define BULKY INLINE
#else
#define BULKY static __attribute__((noinline))
#endif

#define UNROLL _Pragma("unroll")

// Conditions on the plan's constants are meant.
#pragma clang diagnostic ignored "-Wconstant-logical-operand"

INLINE uint2 halves(ulong x) { return (uint2)((uint)x, (uint)(x >> 32)); }
INLINE ulong from_halves(uint2 x) { return x.x | (ulong)x.y << 32; }
