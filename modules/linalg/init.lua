---@meta

--- Dense linear algebra, by LAPACK. Results carry no gradient.
---@class sojourn.linalg
local linalg = {}

--- Decomposes a symmetric matrix.
---@param matrix Tensor|number[][]
---@return Tensor values in rising order
---@return Tensor vectors one in each column
function linalg.eigh(matrix) end

--- The reduced singular value decomposition: `matrix = left × diag(values) × right`.
---@param matrix Tensor|number[][]
---@return Tensor left
---@return Tensor values in falling order
---@return Tensor right
function linalg.svd(matrix) end

--- The x for which `matrix × x = right`. A singular matrix is an error.
---@param matrix Tensor|number[][]
---@param right Tensor|number[]|number[][] a vector or a matrix
---@return Tensor
function linalg.solve(matrix, right) end

return linalg
