/* Who computes a matrix product: our kernels, or OpenBLAS. */
#pragma once

#include "tensor/blas.h"
#include "tensor/operations.h"

/* Our kernels win while the right operand stays in the second-level cache, and for a few rows, since BLAS first
 * copies that operand. Float64 has plain kernels only, which are for small products. */
static inline bool product_is_large(DType dtype, int64_t rows, int64_t depth, int64_t columns) {
    enum { FEW_ROWS = 8 };
    if (dtype == FLOAT64)
        return (double)rows * (double)depth * (double)columns > 1e5;
    return rows > FEW_ROWS && depth * columns > (int64_t)256 * 256;
}

/* With `large`, `blas_load` must have succeeded. */
static inline void product_run(DType dtype, bool large, const Product *product) {
    if (large) {
        blas_product(dtype, product);
        kernels_for(dtype)->finish(product);
    } else {
        kernels_for(dtype)->product(product);
    }
}
