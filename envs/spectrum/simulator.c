/* Users that share slotted collision channels (Naparstek and Cohen, 2019). */
#include "envs/spectrum/simulator.h"

#include <inttypes.h>
#include <math.h>
#include <string.h>

#include "core/failure.h"
#include "core/memory.h"

/* Action k + 1 transmits on channel k. */
enum { NOT_PLAYED, SILENCE, FIRST_CHANNEL };

typedef struct {
    double capacity;
    int64_t load; /* scratch: the users on it, in the copy at hand */
} Channel;

typedef struct {
    Simulator simulator;
    SpectrumSettings settings;
    size_t actions, delivered, collisions; /* offsets of the fields that have an entry for each user */
    Channel channels[];
} Spectrum;

/* The fields before those. */
typedef struct {
    Stream population;
    int64_t users;
    double successful, collided; /* channel-slots so far */
    double silences;
} State;

static void count_loads(Spectrum *spectrum, const int64_t *actions, int64_t users) {
    for (int64_t channel = 0; channel < spectrum->settings.channels; channel++)
        spectrum->channels[channel].load = 0;
    for (int64_t user = 0; user < users; user++)
        if (actions[user] >= FIRST_CHANNEL)
            spectrum->channels[actions[user] - FIRST_CHANNEL].load++;
}

/* What an action delivers, once the loads are counted. It is above 0 just if the packet is acknowledged. */
static double rate_of(const Spectrum *spectrum, int64_t action) {
    if (action < FIRST_CHANNEL)
        return 0;
    const Channel *channel = &spectrum->channels[action - FIRST_CHANNEL];
    return channel->load == 1 ? channel->capacity : 0;
}

static bool reset(Simulator *simulator, Copy *copy) {
    const SpectrumSettings *settings = &((Spectrum *)simulator)->settings;
    State *state = copy_field(copy, 0);
    uint64_t choices = (uint64_t)(settings->max_users - settings->min_users + 1);
    state->users = settings->min_users + (int64_t)stream_below(&state->population, choices);
    return true;
}

static bool step(Simulator *simulator, Copy *copy, const void *chosen, Outcome *outcome) {
    Spectrum *spectrum = (Spectrum *)simulator;
    const SpectrumSettings *settings = &spectrum->settings;
    State *state = copy_field(copy, 0);
    int64_t *actions = copy_field(copy, spectrum->actions);
    double *delivered = copy_field(copy, spectrum->delivered), *collisions = copy_field(copy, spectrum->collisions);
    memcpy(actions, chosen, (size_t)state->users * sizeof *actions);
    count_loads(spectrum, actions, state->users);

    double collided = 0, total_rate = 0, utility_gain = 0;
    for (int64_t channel = 0; channel < settings->channels; channel++) {
        state->successful += spectrum->channels[channel].load == 1;
        collided += spectrum->channels[channel].load > 1;
    }
    state->collided += collided;
    for (int64_t user = 0; user < state->users; user++) {
        double rate = rate_of(spectrum, actions[user]);
        bool failed = actions[user] != SILENCE && rate == 0;
        if (settings->reward == REWARD_FAIR && rate > 0)
            utility_gain += log1p(rate / (1 + delivered[user]));
        total_rate += rate;
        delivered[user] += rate;
        collisions[user] += failed;
        state->silences += actions[user] == SILENCE;
        outcome->rewards[user] = rate - settings->collision_cost * failed;
    }
    if (settings->reward == REWARD_COMPETITIVE)
        return true;

    double sum = (total_rate - settings->collision_penalty * collided) / (double)settings->channels;
    for (int64_t user = 0; user < state->users; user++)
        outcome->rewards[user] = settings->reward == REWARD_FAIR ? utility_gain : sum;
    return true;
}

/* A user's row: its last action, one-hot; an entry for each channel; whether its packet was acknowledged. */
static bool observe(Simulator *simulator, const Copy *copy, const View *view) {
    Spectrum *spectrum = (Spectrum *)simulator;
    const State *state = copy_field(copy, 0);
    const int64_t *actions = copy_field(copy, spectrum->actions), channels = spectrum->settings.channels;
    count_loads(spectrum, actions, state->users);
    for (int64_t user = 0; user < state->users; user++) {
        float *row = view->observation + user * simulator->spaces.observation[0], *entries = row + channels + 1;
        if (actions[user] != NOT_PLAYED)
            row[actions[user] - SILENCE] = 1;
        for (int64_t channel = 0; channel < channels; channel++) {
            bool sensed = spectrum->settings.sensing && spectrum->channels[channel].load == 1;
            entries[channel] = sensed ? 0 : (float)spectrum->channels[channel].capacity;
        }
        entries[channels] = rate_of(spectrum, actions[user]) > 0 ? 1 : 0;
    }
    for (int64_t user = state->users; user < spectrum->settings.max_users; user++)
        view->active[user] = false;
    return true;
}

enum { THROUGHPUT, COLLISION, IDLE, SILENT, SUM_RATE, LOG_UTILITY, JAIN, TOP_SHARE };

static bool measure(Simulator *simulator, const Copy *copy, double *metrics) {
    const Spectrum *spectrum = (Spectrum *)simulator;
    const State *state = copy_field(copy, 0);
    const double *delivered = copy_field(copy, spectrum->delivered);
    double slots = (double)copy->steps, users = (double)state->users;
    double channel_slots = slots * (double)spectrum->settings.channels;
    double total = 0, top = 0, utility = 0, squared_shares = 0;
    for (int64_t user = 0; user < state->users; user++) {
        total += delivered[user];
        top = fmax(top, delivered[user]);
        utility += log1p(delivered[user]);
    }
    for (int64_t user = 0; total > 0 && user < state->users; user++)
        squared_shares += (delivered[user] / total) * (delivered[user] / total);

    metrics[THROUGHPUT] = state->successful / channel_slots;
    metrics[COLLISION] = state->collided / channel_slots;
    metrics[IDLE] = (channel_slots - state->successful - state->collided) / channel_slots;
    metrics[SILENT] = state->silences / (slots * users);
    metrics[SUM_RATE] = total / slots;
    metrics[LOG_UTILITY] = utility;
    metrics[JAIN] = total > 0 ? 1 / (users * squared_shares) : 0;
    metrics[TOP_SHARE] = total > 0 ? top / total : 0;
    return true;
}

static bool check(Simulator *simulator, const Copy *copy) {
    const Spectrum *spectrum = (Spectrum *)simulator;
    const SpectrumSettings *settings = &spectrum->settings;
    const State *state = copy_field(copy, 0);
    const int64_t *actions = copy_field(copy, spectrum->actions);
    const double *delivered = copy_field(copy, spectrum->delivered);
    const double *collisions = copy_field(copy, spectrum->collisions);
    if (state->users < settings->min_users || state->users > settings->max_users)
        return fail("users must be from %" PRId64 " to %" PRId64 ", got %" PRId64, settings->min_users,
                    settings->max_users, state->users);
    for (int64_t user = 0; user < settings->max_users; user++) {
        if (actions[user] < NOT_PLAYED || actions[user] > settings->channels + 1)
            return fail("actions must be from 0, for none yet, to %" PRId64 ", got %" PRId64, settings->channels + 1,
                        actions[user]);
        if (!(delivered[user] >= 0 && collisions[user] >= 0))
            return fail("delivered and collisions must be at least 0, got %g and %g", delivered[user],
                        collisions[user]);
    }
    return true;
}

Simulator *spectrum_simulator(SpectrumSettings settings, const double *capacities) {
    Spectrum *spectrum = memory_allocate_zeros(1, sizeof *spectrum + (size_t)settings.channels * sizeof(Channel));
    if (!spectrum)
        return NULL;
    Simulator *simulator = &spectrum->simulator;
    *simulator = (Simulator){
        .spaces = {.agents = (int)settings.max_users,
                   .observation = {2 * settings.channels + 2},
                   .groups = 1,
                   .sizes = {settings.channels + 1},
                   .partial = settings.min_users < settings.max_users},
        .metrics = {"throughput", "collision", "idle", "silent", "sum_rate", "log_utility", "jain", "top_share"},
        .reset = reset,
        .step = step,
        .observe = observe,
        .measure = measure,
        .check = check,
        .release = memory_free,
    };
    spectrum->settings = settings;
    for (int64_t channel = 0; channel < settings.channels; channel++)
        spectrum->channels[channel].capacity = capacities[channel];

    simulator_declare(simulator, "population", FIELD_STREAM, 0);
    simulator_declare(simulator, "users", FIELD_INTEGERS, 0);
    simulator_declare(simulator, "successful", FIELD_REALS, 0);
    simulator_declare(simulator, "collided", FIELD_REALS, 0);
    simulator_declare(simulator, "silences", FIELD_REALS, 0);
    spectrum->actions = simulator_declare(simulator, "actions", FIELD_INTEGERS, settings.max_users);
    spectrum->delivered = simulator_declare(simulator, "delivered", FIELD_REALS, settings.max_users);
    spectrum->collisions = simulator_declare(simulator, "collisions", FIELD_REALS, settings.max_users);
    return simulator;
}
