/* sojourn.parallel.ranks.native: exchanges between the processes of one `mpirun`. Ranks count from 1. */
#include <time.h>

#include "core/modules_lua.h"
#include "core/scope.h"
#include "parallel/ranks.h"
#include "tensor/operations.h"
#include "tensor/tensor_lua.h"

static int identity(lua_State *L) {
    lua_pushinteger(L, ranks_own() + 1);
    lua_pushinteger(L, ranks_count());
    return 2;
}

static int check_rank(lua_State *L, int index) {
    return (int)check_integer(L, index, "the rank", 1, ranks_count()) - 1;
}

/* A packed copy, off the tape, for an exchange to work on. */
static Tensor *own_copy(lua_State *L) {
    return check_result(L, tensor_clone(tensor_detach(to_tensor(L, 1, "the values", FLOAT64))));
}

static int broadcast(lua_State *L) {
    int root = check_rank(L, 2);
    Tensor *values = own_copy(L);
    check_status(L, ranks_count() == 1 || ranks_broadcast(values, root));
    return push_tensor(L, values);
}

static int all_reduce(lua_State *L) {
    static const char *const names[] = {"sum", "max", "min", NULL};
    Reduction reduction = (Reduction)check_choice(L, 2, "the reduction", names);
    Tensor *values = own_copy(L);
    if (values->dtype == BOOL && reduction == REDUCE_SUM)
        values = check_result(L, tensor_to(values, INT64));
    check_status(L, ranks_count() == 1 || ranks_all_reduce(values, reduction));
    return push_tensor(L, values);
}

/* Replaces the gradients with their means over the ranks, all in one exchange. A missing one counts as zeros. */
static int average_gradients(lua_State *L) {
    int count = 0;
    Tensor **parameters = check_tensors(L, 1, "the parameters", &count);
    if (count == 0 || ranks_count() == 1)
        return 0;
    Tensor **flat = check_result(L, scope_allocate(count, sizeof(Tensor *)));
    for (int i = 0; i < count; i++) {
        Tensor *parameter = parameters[i];
        if (!parameter->grad)
            tensor_assign(&parameter->grad, check_result(L, tensor_zeros(parameter->dtype, parameter->shape)));
        flat[i] = check_result(L, tensor_reshape(parameter->grad, SHAPE(tensor_count(parameter))));
    }
    Tensor *all = check_result(L, tensor_scale(tensor_concatenate(flat, count, 0), 1.0 / ranks_count()));
    check_status(L, ranks_all_reduce(all, REDUCE_SUM));
    for (int64_t i = 0, start = 0; i < count; start += tensor_count(flat[i++]))
        check_status(L, tensor_copy(flat[i], check_result(L, tensor_narrow(all, 0, start, tensor_count(flat[i])))));
    return 0;
}

/* Every rank's string, as a list. */
static int gather(lua_State *L) {
    size_t size = 0;
    const char *bytes = check_bytes(L, 1, "the bytes", &size);
    int64_t *sizes = check_result(L, scope_allocate(ranks_count(), sizeof *sizes));
    sizes[0] = (int64_t)size;
    if (ranks_count() > 1 && !(bytes = ranks_gather(bytes, (int64_t)size, sizes)))
        raise_failure(L);
    lua_newtable(L);
    for (int rank = 0; rank < ranks_count(); bytes += sizes[rank++]) {
        lua_pushlstring(L, bytes, (size_t)sizes[rank]);
        lua_rawseti(L, -2, rank + 1);
    }
    return 1;
}

static void check_company(lua_State *L) {
    if (ranks_count() == 1)
        raise_error(L, "there is no other rank");
}

static int send(lua_State *L) {
    check_company(L);
    check_status(L, ranks_send(check_rank(L, 1), check_integer(L, 2, "the number", INT64_MIN, INT64_MAX)));
    return 0;
}

/* The sender and its number; or nothing, after a short sleep that spares the core. */
static int poll(lua_State *L) {
    int sender = 0;
    int64_t number = 0;
    check_company(L);
    check_status(L, ranks_poll(&sender, &number));
    if (sender < 0) {
        nanosleep(&(struct timespec){.tv_nsec = 5000000}, NULL);
        return 0;
    }
    lua_pushinteger(L, sender + 1);
    lua_pushinteger(L, number);
    return 2;
}

static int finish(lua_State *L) {
    check_status(L, ranks_finish());
    return 0;
}

static int abort_all(lua_State *L) {
    ranks_abort((int)check_integer(L, 1, "the status", 1, 255));
    return 0;
}

NATIVE_MODULE("sojourn.parallel.ranks.native", .needs = "sojourn.tensor", .prefix = "parallel.",
              .functions = BINDINGS(BIND(identity), BIND(broadcast), BIND(all_reduce), BIND(average_gradients),
                                    BIND(gather), BIND(send), BIND(poll), BIND(finish), {"abort", abort_all}))
