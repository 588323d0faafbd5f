/* Decompositions by LAPACK, computed in float64. Results are float32 if the matrix was. Not differentiable. */
#pragma once

#include "tensor/tensor.h"

/* Eigenvalues in rising order, and the eigenvectors as columns. */
bool linalg_eigh(Tensor *matrix, Tensor *results[2]);

/* U, the singular values in falling order, and Vᵀ, in the reduced form. */
bool linalg_svd(Tensor *matrix, Tensor *results[3]);

/* x such that matrix · x = right, for a vector or a matrix on the right. */
Tensor *linalg_solve(Tensor *matrix, Tensor *right);
