#include "envs/queueing/play.h"

#include <float.h>
#include <string.h>

#include "core/arithmetic.h"
#include "core/interrupt.h"
#include "core/pool.h"
#include "core/scope.h"
#include "tensor/kernels/kernels.h"

enum {
    MOVES_BETWEEN_REFRESHES = 256, /* of the sums, which gather rounding errors */
    QUEUE_ROOM = 1 << 16,          /* jobs at a station under CHOICE_OLDEST; a uint16_t wraps around it */
};

typedef struct {
    const Network *network;
    const Shallow *shallow;
    PlaySettings settings;
    const int32_t *starts;
    const Played *played;
    const Kernels *kernels;
    int64_t runs;
    uint8_t *queues; /* [threads, stations, QUEUE_ROOM]: the activity of each job, in the order of arrival */
    int activity_of[MAX_CLASSES];
} Game;

typedef struct {
    _Alignas(sizeof(Eight)) Eight sums[MAX_UNITS / EIGHT];
    int32_t jobs[MAX_CLASSES];
    float chances[1 + MAX_ACTIVITIES]; /* first a 1, for arrivals */
    int serving[MAX_ACTIVITIES];       /* each station's unfinished activity, plus 1 */
    uint16_t heads[MAX_ACTIVITIES], tails[MAX_ACTIVITIES];
    uint8_t *queues;
} Player;

/* Sets every activity's score, and minus infinity for those that are not possible. */
INLINED void score(const Game *game, const Player *player, Eight *scores) {
    const Shallow *shallow = game->shallow;
    const int64_t width = shallow->hidden * EIGHT;
    Eight activations[MAX_UNITS / EIGHT];
    for (int64_t i = 0; i < shallow->hidden; i++)
        activations[i] = RELU(player->sums[i]);
    for (int64_t part = 0; part < shallow->units - shallow->hidden; part++) {
        Eight totals[BLOCK] = {player->sums[shallow->hidden + part]};
        for (int64_t unit = 0; unit < width; unit += BLOCK)
            for (int i = 0; i < BLOCK; i++)
                totals[i] += shallow->across[part * width + unit + i] * ((const float *)activations)[unit + i];
        scores[part] = (totals[0] + totals[1]) + (totals[2] + totals[3]);
    }
    static const float penalties[] = {-INFINITY, 0}; /* a table, since a branch here would be mispredicted */
    for (int i = 0; i < game->network->activity_count; i++)
        /* NOLINTNEXTLINE(clang-analyzer-core.uninitialized.Assign): the parts above cover every activity */
        ((float *)scores)[i] += penalties[activity_is_possible(&game->network->activities[i], player->jobs)];
}

INLINED void choose_softly(const Game *game, Player *player, float *scores) {
    const Network *network = game->network;
    const int *first = network->first_activity;
    float *chances = player->chances + 1;
    for (int station = 0; station < network->stations; station++) {
        float highest = -FLT_MAX;
        for (int i = first[station]; i < first[station + 1]; i++)
            highest = scores[i] > highest ? scores[i] : highest;
        for (int i = first[station]; i < first[station + 1]; i++)
            scores[i] -= highest;
    }
    game->kernels->exp(scores, scores, round_up(network->activity_count, EIGHT));
    for (int i = 0; game->settings.choice == CHOICE_PROPORTIONAL && i < network->activity_count; i++)
        scores[i] *= (float)player->jobs[network->activities[i].served];
    for (int station = 0; station < network->stations; station++) {
        float total = FLT_MIN;
        for (int i = first[station]; i < first[station + 1]; i++)
            total += scores[i];
        for (int i = first[station]; i < first[station + 1]; i++)
            chances[i] = scores[i] / total;
    }
}

INLINED void choose_firmly(const Game *game, Player *player, const float *scores) {
    const Network *network = game->network;
    float *chances = player->chances + 1;
    memset(chances, 0, (size_t)network->activity_count * sizeof *chances);
    for (int station = 0; station < network->stations; station++) {
        int best = network->first_activity[station], serving = player->serving[station] - 1;
        for (int i = best + 1; i < network->first_activity[station + 1]; i++)
            best += (i - best) * (scores[i] > scores[best]);
        if (player->queues && player->heads[station] != player->tails[station])
            best = player->queues[(int64_t)station * QUEUE_ROOM + player->heads[station]];
        if (serving >= 0 && scores[serving] > -INFINITY)
            best = serving;
        int busy = scores[best] > -INFINITY;
        chances[best] = (float)busy;
        if (game->settings.choice == CHOICE_NONPREEMPTIVE)
            player->serving[station] = busy * (best + 1);
    }
}

INLINED void choose(const Game *game, Player *player) {
    Eight scores[MAX_ACTIVITIES / EIGHT];
    score(game, player, scores);
    if (game->settings.choice >= CHOICE_GREEDY)
        choose_firmly(game, player, (const float *)scores);
    else
        choose_softly(game, player, (float *)scores);
}

/* Returns whether there was room. */
static bool join_queue(const Game *game, Player *player, int joined) {
    int activity = game->activity_of[joined], station = game->network->activities[activity].station;
    player->queues[(int64_t)station * QUEUE_ROOM + player->tails[station]++] = (uint8_t)activity;
    return player->tails[station] != player->heads[station];
}

INLINED bool move(const Game *game, Player *player, const Event *event) {
    if (event->from != event->to) {
        const Change from = shallow_change(game->shallow, event->from, player->jobs, -1);
        const Change to = shallow_change(game->shallow, event->to, player->jobs, 1);
        for (int64_t i = 0, units = game->shallow->units; i < units; i++)
            player->sums[i] += CHANGE_AT(from, i) + CHANGE_AT(to, i);
        event_apply(event, player->jobs, 1);
    }
    if (event->activity != OUTSIDE) {
        int station = game->network->activities[event->activity].station;
        player->serving[station] = 0;
        player->heads[station]++;
    }
    return !player->queues || event->to == OUTSIDE || join_queue(game, player, event->to);
}

INLINED void measure(const Network *network, const Player *player, double steps, double *restrict moments) {
    const int width = 1 + network->classes;
    double terms[1 + MAX_CLASSES];
    terms[0] = steps;
    for (int i = 1; i < width; i++)
        terms[i] = steps * player->jobs[i - 1];
    int rows[1 + MAX_ACTIVITIES], count = 0;
    for (int row = 0; row <= network->activity_count; row++) {
        rows[count] = row;
        count += player->chances[row] > 0;
    }
    for (const int *row = rows; row < rows + count; row++)
        for (int i = 0; i < width; i++)
            /* NOLINTNEXTLINE(clang-analyzer-core.UndefinedBinaryOperatorResult): `terms` is filled to `width` */
            moments[*row * width + i] += player->chances[*row] * terms[i];
}

INLINED void record(const Game *game, const Player *player, int64_t row) {
    const int classes = game->network->classes, activities = game->network->activity_count;
    float *state = (float *)game->played->states->data + row * classes;
    for (int i = 0; i < classes; i++)
        state[i] = (float)player->jobs[i];
    memcpy((float *)game->played->probabilities->data + row * activities, player->chances + 1,
           (size_t)activities * sizeof(float));
}

/* Returns whether there was room in the queues. */
static bool seat(const Game *game, Player *player, int64_t run, int thread) {
    const Network *network = game->network;
    bool fits = true;
    memcpy(player->jobs, game->starts + run * network->classes, (size_t)network->classes * sizeof(int32_t));
    player->queues = game->queues ? game->queues + (int64_t)thread * network->stations * QUEUE_ROOM : NULL;
    for (int i = 0; player->queues && i < network->classes; i++)
        for (int32_t job = 0; fits && job < player->jobs[i]; job++)
            fits = join_queue(game, player, i);
    return fits;
}

VECTORISED static void play_run(void *context, int64_t run, int thread) {
    const Game *game = context;
    const Network *network = game->network;
    const PlaySettings settings = game->settings;
    const int64_t end = settings.length * settings.segments;
    const int64_t moment_count = (int64_t)(1 + network->activity_count) * (1 + network->classes);
    double *moments = (double *)game->played->moments->data + run * settings.segments * moment_count;
    Stream events = game->played->events[run], choices = game->played->choices[run];
    Player player = {.chances = {1}};
    int64_t done = 0, steps = 0, segment = 0, records = 0;
    bool fits = seat(game, &player, run, thread);
    for (int64_t moves = 0; fits; moves++) {
        if (moves % MOVES_BETWEEN_REFRESHES == 0) {
            if (interrupt_pending())
                return;
            shallow_sums(game->shallow, player.jobs, player.sums);
        }
        choose(game, &player);
        if (settings.every && done == records * settings.every)
            record(game, &player, records++ * game->runs + run);
        if (done == end)
            break;
        segment += done == (segment + 1) * settings.length;
        const int64_t pause = smaller((segment + 1) * settings.length, settings.every ? records * settings.every : end);
        const int64_t arrived = steps;
        const Event *event = NULL;
        bool happens = false;
        while (!happens && done < pause) {
            event = network_draw(network, &events);
            happens = draw_choice(&choices) < player.chances[1 + event->activity];
            steps++;
            done += happens | !settings.by_moves;
        }
        if (settings.measures)
            measure(network, &player, (double)(steps - arrived), moments + segment * moment_count);
        fits = !happens || move(game, &player, event);
    }
    game->played->events[run] = events;
    game->played->choices[run] = choices;
    ((int64_t *)game->played->steps->data)[run] = fits ? steps : 0;
    for (int i = 0; i < network->classes; i++)
        ((int64_t *)game->played->jobs->data)[run * network->classes + i] = player.jobs[i];
}

bool play(const Network *network, const Shallow *shallow, PlaySettings settings, Tensor *starts, Played *played) {
    enum { WORK_OF_A_STEP = 500 }; /* in the pool's unit */
    Game game = {network, shallow, settings, network_read_states(network, starts), played, kernels_float32()};
    if (!game.starts)
        return false;
    const int64_t runs = game.runs = starts->shape.size[0], end = settings.length * settings.segments;
    const int64_t records = settings.every ? 1 + end / settings.every : 0;
    const int64_t classes = network->classes, activities = network->activity_count;
    const int threads = pool_width(runs, WORK_OF_A_STEP * (double)runs * (double)end);
    if (end > MAX_JOBS)
        return fail("a run may have at most %d steps", MAX_JOBS);
    if (settings.choice == CHOICE_OLDEST) {
        for (int i = 0; i < activities; i++)
            game.activity_of[network->activities[i].served] = i;
        if (activities != classes)
            return fail("jobs are served in their order only where each class has one station");
        if (!(game.queues = scope_allocate((int64_t)threads * network->stations, QUEUE_ROOM)))
            return false;
    }
    if (!(played->jobs = tensor_empty(INT64, SHAPE(runs, classes))) ||
        !(played->steps = tensor_empty(INT64, SHAPE(runs))) ||
        !(played->states = tensor_zeros(FLOAT32, SHAPE(records, runs, classes))) ||
        !(played->probabilities = tensor_zeros(FLOAT32, SHAPE(records, runs, activities))) ||
        !(played->moments = tensor_zeros(FLOAT64, SHAPE(runs, settings.segments, 1 + activities, 1 + classes))))
        return false;
    pool_run(play_run, &game, runs, threads);
    return interrupt_check();
}
