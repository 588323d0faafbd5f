/* The processes of one `mpirun`. Open MPI is loaded only under it, so nothing needs it to build or to start.
 *
 * Ranks count from 0 here. Every exchange first checks that all ranks have asked for the same one, since they would
 * otherwise wait for each other for ever. */
#pragma once

#include "tensor/tensor.h"

typedef enum { REDUCE_SUM, REDUCE_MAX, REDUCE_MIN } Reduction;

/* 0 and 1 outside `mpirun`. After the first call, child processes no longer take themselves for ranks. */
int ranks_own(void);
int ranks_count(void);

/* These work in place on packed tensors. */
bool ranks_broadcast(Tensor *tensor, int root);
bool ranks_all_reduce(Tensor *tensor, Reduction reduction);

/* Every rank's bytes, one after another, in the scope's memory; `sizes` has a place for each rank. */
char *ranks_gather(const char *bytes, int64_t size, int64_t *sizes);

/* A number from one rank to another. `ranks_poll` does not wait: it sets `sender` to -1 if nothing has come. */
bool ranks_send(int receiver, int64_t number);
bool ranks_poll(int *sender, int64_t *number);

/* Waits for the others to finish too, and fails if one is at an exchange instead. */
bool ranks_finish(void);

/* Ends every rank. */
void ranks_abort(int status);
