/* Users that share slotted collision channels (Naparstek and Cohen, 2019). */
#include <inttypes.h>
#include <math.h>
#include <string.h>

#include "core/memory.h"
#include "envs/library.h"

enum { USERS, MIN_USERS, MAX_USERS, CHANNELS, CAPACITIES, SLOTS, MODE, REWARD, COLLISION_PENALTY, COLLISION_COST };
enum { MOST_CHANNELS = 10000, MOST_USERS = 10000 };
enum { MODE_SENSE, MODE_ACK };
enum { REWARD_SUM, REWARD_COMPETITIVE, REWARD_FAIR };

/* Action k + 1 transmits on channel k. */
enum { NOT_PLAYED, SILENCE, FIRST_CHANNEL };

typedef struct {
    int64_t min_users, max_users, channels;
    const double *capacities;
    int mode, reward;
    double collision_penalty, collision_cost;
    size_t actions, delivered, collisions; /* offsets of the arrays that have an entry for each user */
} Spectrum;

typedef struct {
    SojournStream population;
    int64_t users;
    double successful, collided; /* channel-slots so far */
    double silences;
} State;

/* Sets the number of users on each channel. */
static void count_loads(const Spectrum *spectrum, const int64_t *actions, int64_t users, int *loads) {
    memset(loads, 0, (size_t)spectrum->channels * sizeof *loads);
    for (int64_t user = 0; user < users; user++)
        if (actions[user] >= FIRST_CHANNEL)
            loads[actions[user] - FIRST_CHANNEL]++;
}

/* What an action delivers. It is above 0 just if the packet is acknowledged. */
static double rate_of(const Spectrum *spectrum, const int *loads, int64_t action) {
    int64_t channel = action - FIRST_CHANNEL;
    return channel >= 0 && loads[channel] == 1 ? spectrum->capacities[channel] : 0;
}

static void reset(const SojournCopy *copy) {
    const Spectrum *spectrum = copy->model;
    State *state = copy->state;
    int64_t choices = spectrum->max_users - spectrum->min_users + 1;
    state->users = spectrum->min_users - 1 + sojourn_integer(&state->population, choices);
}

static void step(const SojournCopy *copy, const SojournAction *action, SojournOutcome *outcome) {
    const Spectrum *spectrum = copy->model;
    const int reward = spectrum->reward;
    State *state = copy->state;
    int64_t *actions = sojourn_array_at(copy, spectrum->actions);
    double *delivered = sojourn_array_at(copy, spectrum->delivered);
    double *collisions = sojourn_array_at(copy, spectrum->collisions);
    int loads[MOST_CHANNELS];
    memcpy(actions, action->choices, (size_t)state->users * sizeof *actions);
    count_loads(spectrum, actions, state->users, loads);

    double collided = 0, total_rate = 0, utility_gain = 0;
    for (int64_t channel = 0; channel < spectrum->channels; channel++) {
        state->successful += loads[channel] == 1;
        collided += loads[channel] > 1;
    }
    state->collided += collided;
    for (int64_t user = 0; user < state->users; user++) {
        double rate = rate_of(spectrum, loads, actions[user]);
        bool failed = actions[user] != SILENCE && rate == 0;
        if (reward == REWARD_FAIR && rate > 0)
            utility_gain += log1p(rate / (1 + delivered[user]));
        total_rate += rate;
        delivered[user] += rate;
        collisions[user] += failed;
        state->silences += actions[user] == SILENCE;
        outcome->rewards[user] = rate - spectrum->collision_cost * failed;
    }
    if (reward == REWARD_COMPETITIVE)
        return;

    double sum = (total_rate - spectrum->collision_penalty * collided) / (double)spectrum->channels;
    for (int64_t user = 0; user < state->users; user++)
        outcome->rewards[user] = reward == REWARD_FAIR ? utility_gain : sum;
}

/* A user's row: its last action, one-hot; an entry for each channel; whether its packet was acknowledged. */
static void observe(const SojournCopy *copy, const SojournView *view) {
    const Spectrum *spectrum = copy->model;
    const State *state = copy->state;
    const int64_t *actions = sojourn_array_at(copy, spectrum->actions), channels = spectrum->channels;
    const bool senses = spectrum->mode == MODE_SENSE;
    int loads[MOST_CHANNELS];
    count_loads(spectrum, actions, state->users, loads);
    for (int64_t user = 0; user < state->users; user++) {
        float *row = view->observation + user * (2 * channels + 2), *entries = row + channels + 1;
        if (actions[user] != NOT_PLAYED)
            row[actions[user] - SILENCE] = 1;
        for (int64_t channel = 0; channel < channels; channel++)
            entries[channel] = senses && loads[channel] == 1 ? 0 : (float)spectrum->capacities[channel];
        entries[channels] = rate_of(spectrum, loads, actions[user]) > 0 ? 1 : 0;
    }
    for (int64_t user = state->users; user < spectrum->max_users; user++)
        view->active[user] = false;
}

enum { THROUGHPUT, COLLISION, IDLE, SILENT, SUM_RATE, LOG_UTILITY, JAIN, TOP_SHARE };

static void measure(const SojournCopy *copy, double *metrics) {
    const Spectrum *spectrum = copy->model;
    const State *state = copy->state;
    const double *delivered = sojourn_array_at(copy, spectrum->delivered);
    double slots = (double)copy->steps, users = (double)state->users;
    double channel_slots = slots * (double)spectrum->channels;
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
}

static const char *check(const SojournCopy *copy) {
    const Spectrum *spectrum = copy->model;
    const State *state = copy->state;
    const int64_t *actions = sojourn_array_at(copy, spectrum->actions);
    const double *delivered = sojourn_array_at(copy, spectrum->delivered);
    const double *collisions = sojourn_array_at(copy, spectrum->collisions);
    if (state->users < spectrum->min_users || state->users > spectrum->max_users)
        return sojourn_message("users must be from %" PRId64 " to %" PRId64 ", got %" PRId64, spectrum->min_users,
                               spectrum->max_users, state->users);
    for (int64_t user = 0; user < spectrum->max_users; user++) {
        if (actions[user] < NOT_PLAYED || actions[user] > spectrum->channels + 1)
            return sojourn_message("actions must be from 0, for none yet, to %" PRId64 ", got %" PRId64,
                                   spectrum->channels + 1, actions[user]);
        if (!(delivered[user] >= 0 && collisions[user] >= 0))
            return sojourn_message("delivered and collisions must be at least 0, got %g and %g", delivered[user],
                                   collisions[user]);
    }
    return NULL;
}

/* env.lua has settled and checked the range of users, the channels and their capacities. */
static const char *setup(SojournSetup *setup) {
    const SojournValue *options = setup->options;
    if (options[CAPACITIES].length > MOST_CHANNELS)
        return "there are too many channels";
    if (options[MIN_USERS].number > options[MAX_USERS].number || options[MAX_USERS].number > MOST_USERS)
        return "the range of users is empty or too large";
    Spectrum *spectrum = setup->model = memory_allocate(1, sizeof *spectrum);
    if (!spectrum)
        return "out of memory";
    const int64_t users = (int64_t)options[MAX_USERS].number, channels = options[CAPACITIES].length;
    *spectrum = (Spectrum){.min_users = (int64_t)options[MIN_USERS].number,
                           .max_users = users,
                           .channels = channels,
                           .capacities = options[CAPACITIES].list,
                           .mode = (int)options[MODE].number,
                           .reward = (int)options[REWARD].number,
                           .collision_penalty = options[COLLISION_PENALTY].number,
                           .collision_cost = options[COLLISION_COST].number};
    spectrum->actions = sojourn_array(setup, "actions", SOJOURN_INTEGERS, users);
    spectrum->delivered = sojourn_array(setup, "delivered", SOJOURN_REALS, users);
    spectrum->collisions = sojourn_array(setup, "collisions", SOJOURN_REALS, users);
    setup->agents = (int)users;
    setup->partial = spectrum->min_users < users;
    setup->observation[0] = 2 * channels + 2;
    setup->actions = channels + 1;
    setup->max_steps = (int64_t)fmin(options[SLOTS].number, 0x1p62);
    return NULL;
}

static const SojournEnv spectrum = {
    .name = "spectrum",
    .description = "radios share channels: each stays silent (1) or transmits on channel k (k + 1)",
    .needs_memory = true,
    .options =
        {
            {"users", "3", "Count", "How many radios there are. Each always has a packet to send."},
            {"min_users", NULL, "Count", "In place of users, each episode draws their number from this to max_users."},
            {"max_users", NULL, "Count", "The most users that an episode can draw."},
            {"channels", NULL, "Count",
             "How many channels there are. By default there is one, or one for each of the capacities."},
            {"capacities", NULL, "Positive[]", "What a packet delivers on each channel. By default it is 1."},
            {"slots", "75", "Count", "The slots of an episode."},
            {"mode", "sense", "sense|ack",
             "Whether users sense which channels carried a packet, or learn only of their own."},
            {"reward", "sum", "sum|competitive|fair",
             "What a user is paid: everyone's rate, its own, or the gain in log utility."},
            {"collision_penalty", "0", "NonNegative", "What the sum reward loses for each channel with a collision."},
            {"collision_cost", "0", "NonNegative", "What the competitive reward of each user in a collision loses."},
        },
    .state_size = sizeof(State),
    .fields = {SOJOURN_FIELD(State, population), SOJOURN_FIELD(State, users), SOJOURN_FIELD(State, successful),
               SOJOURN_FIELD(State, collided), SOJOURN_FIELD(State, silences)},
    .metrics = {"throughput", "collision", "idle", "silent", "sum_rate", "log_utility", "jain", "top_share"},
    .setup = setup,
    .reset = reset,
    .step = step,
    .observe = observe,
    .measure = measure,
    .running_metrics = true,
    .concurrent = true,
    .check = check,
    .release = memory_free,
};

BUILT_IN_ENV(spectrum)
