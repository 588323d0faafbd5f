local sojourn = require "sojourn"
local support = require "tests.support"
local linalg, tensor, near = sojourn.linalg, sojourn.tensor, support.near

describe("linalg", function()
  it("finds the eigenvalues of a path's Laplacian, 2 - 2 cos(πk/n)", function()
    local laplacian = tensor.new({ { 1, -1, 0, 0 }, { -1, 2, -1, 0 }, { 0, -1, 2, -1 }, { 0, 0, -1, 1 } }, "float64")
    local values, vectors = linalg.eigh(laplacian)
    near(2 - 2 * (tensor.range(0, 3, 1, "float64") * math.pi / 4):cos(), values)
    near(vectors * values, laplacian:matmul(vectors))
  end)

  it("factors tall and wide matrices", function()
    near({ 5, 3 }, (select(2, linalg.svd { { 3, 2, 2 }, { 2, 3, -2 } })), 1e-6)
    for _, shape in ipairs { { 5, 3 }, { 3, 5 } } do
      local matrix = sojourn.random.new(1):normal(shape, "float64")
      local left, values, right = linalg.svd(matrix)
      near(matrix, (left * values):matmul(right))
      near(tensor.eye(3), left:transpose():matmul(left))
    end
  end)

  it("solves, and refuses what has no solution", function()
    near({ 0.8, 1.4 }, linalg.solve({ { 2, 1 }, { 1, 3 } }, { 3, 5 }), 1e-6)
    support.fails("singular", linalg.solve, { { 1, 2 }, { 2, 4 } }, { 1, 1 })
    support.fails("eigh", linalg.eigh, { { 1, 2, 3 } })
    support.fails("finite", linalg.svd, { { 0 / 0 } })
  end)
end)
