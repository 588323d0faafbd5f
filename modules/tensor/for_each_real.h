/* Includes the file named by TEMPLATE twice: with `real` as float, then as double. In it, TYPED(name) is
 * name_float32 or name_float64. Afterwards, BY_DTYPE(dtype, name) picks one of the two. */
#define real float
#define TYPED(name) name##_float32
#include TEMPLATE
#undef real
#undef TYPED

#define real double
#define TYPED(name) name##_float64
#include TEMPLATE
#undef real
#undef TYPED

#undef TEMPLATE
#define BY_DTYPE(dtype, name) ((dtype) == FLOAT32 ? name##_float32 : name##_float64)
