/* OpenBLAS and LAPACKE, loaded on first use.
 *
 * Linked in the usual way, OpenBLAS starts its threads before `main`, and its results depend on their number.
 * Loaded here, it has one thread, and the pool works above it. */
#pragma once

#include "tensor/kernels/kernels.h"
#include "tensor/tensor.h"

/* Fails, with the reason, if the library is missing or has no room. Call it before `blas_product`, outside any pool
 * task. */
bool blas_load(void);

/* Each operand must be contiguous along one of its two dimensions. */
void blas_product(DType dtype, const Product *product);

/* OpenBLAS's own count of its threads. */
int blas_threads(void);

/* A LAPACKE function by name, or NULL with the reason recorded. */
void *blas_lapack_function(const char *name);

/* Around a LAPACK call: keeps OpenBLAS to the calling thread, and to as many callers as its build and memory allow. */
void blas_enter(void);
void blas_leave(void);
