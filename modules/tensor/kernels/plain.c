/* The kernels as their definitions read, on libm. They serve float64, and the tests of the tuned sets. */
#include <tgmath.h>

#include "tensor/kernels/kernels.h"

#define TEMPLATE "tensor/kernels/plain_real.h"
#include "tensor/for_each_real.h"
