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
    Runs runs;
    const Played *played;
    const Kernels *kernels;
    uint8_t *queues; /* [threads, stations, QUEUE_ROOM]: the activity of each job, in the order of arrival */
    int activity_of[MAX_CLASSES];
} Playing;

typedef struct {
    _Alignas(sizeof(Vector)) Vector sums[MAX_UNITS / LANES];
    int32_t jobs[MAX_CLASSES];
    float chances[1 + MAX_ACTIVITIES];  /* first a 1, for arrivals */
    float measured[1 + MAX_ACTIVITIES]; /* the chances when the moments were last summed */
    int serving[MAX_ACTIVITIES];        /* each station's unfinished activity, plus 1 */
    uint16_t heads[MAX_ACTIVITIES], tails[MAX_ACTIVITIES];
    uint8_t *queues;
} Run;

/* Sets every activity's score, and minus infinity for those that are not possible. */
INLINED void score(const Playing *playing, const Run *run, Vector *scores) {
    const Shallow *shallow = playing->shallow;
    const int64_t width = shallow->hidden * LANES;
    Vector activations[MAX_UNITS / LANES];
    for (int64_t i = 0; i < shallow->hidden; i++) {
        activations[i] = run->sums[i];
        activate(&activations[i], shallow->squared);
    }
    for (int64_t part = 0; part < shallow->units - shallow->hidden; part++) {
        Vector totals[BLOCK] = {run->sums[shallow->hidden + part]};
        for (int64_t unit = 0; unit < width; unit += BLOCK)
            for (int i = 0; i < BLOCK; i++)
                totals[i] += shallow->across[part * width + unit + i] * ((const float *)activations)[unit + i];
        scores[part] = (totals[0] + totals[1]) + (totals[2] + totals[3]);
    }
    static const float penalties[] = {-INFINITY, 0}; /* a table, since a branch here would be mispredicted */
    for (int i = 0; i < playing->network->activity_count; i++)
        /* NOLINTNEXTLINE(clang-analyzer-core.uninitialized.Assign): the parts above cover every activity */
        ((float *)scores)[i] += penalties[activity_is_possible(&playing->network->activities[i], run->jobs)];
}

INLINED void choose_softly(const Playing *playing, Run *run, float *scores) {
    const Network *network = playing->network;
    const int *first = network->first_activity;
    float *chances = run->chances + 1;
    for (int station = 0; station < network->stations; station++) {
        float highest = -FLT_MAX;
        for (int i = first[station]; i < first[station + 1]; i++)
            highest = scores[i] > highest ? scores[i] : highest;
        for (int i = first[station]; i < first[station + 1]; i++)
            scores[i] -= highest;
    }
    playing->kernels->exp(scores, scores, round_up(network->activity_count, LANES));
    for (int i = 0; playing->settings.per_job && i < network->activity_count; i++)
        scores[i] *= (float)run->jobs[network->activities[i].served];
    for (int station = 0; station < network->stations; station++) {
        float total = FLT_MIN;
        for (int i = first[station]; i < first[station + 1]; i++)
            total += scores[i];
        for (int i = first[station]; i < first[station + 1]; i++)
            chances[i] = scores[i] / total;
    }
}

INLINED void choose_firmly(const Playing *playing, Run *run, float *scores) {
    const Network *network = playing->network;
    for (int i = 0; playing->settings.per_job && i < network->activity_count; i++)
        scores[i] +=
            shallow_logarithm(playing->shallow, (int32_t)larger(0, run->jobs[network->activities[i].served] - 1));
    float *chances = run->chances + 1;
    memset(chances, 0, (size_t)network->activity_count * sizeof *chances);
    for (int station = 0; station < network->stations; station++) {
        int best = network->first_activity[station], serving = run->serving[station] - 1;
        for (int i = best + 1; i < network->first_activity[station + 1]; i++)
            best += (i - best) * (scores[i] > scores[best]);
        if (run->queues && run->heads[station] != run->tails[station])
            best = run->queues[(int64_t)station * QUEUE_ROOM + run->heads[station]];
        if (serving >= 0 && scores[serving] > -INFINITY)
            best = serving;
        int busy = scores[best] > -INFINITY;
        chances[best] = (float)busy;
        if (playing->settings.choice == CHOICE_NONPREEMPTIVE)
            run->serving[station] = busy * (best + 1);
    }
}

INLINED void choose(const Playing *playing, Run *run) {
    Vector scores[MAX_ACTIVITIES / LANES];
    score(playing, run, scores);
    if (playing->settings.choice >= CHOICE_GREEDY)
        choose_firmly(playing, run, (float *)scores);
    else
        choose_softly(playing, run, (float *)scores);
}

/* Returns whether there was room. */
static bool join_queue(const Playing *playing, Run *run, int joined) {
    int activity = playing->activity_of[joined], station = playing->network->activities[activity].station;
    run->queues[(int64_t)station * QUEUE_ROOM + run->tails[station]++] = (uint8_t)activity;
    return run->tails[station] != run->heads[station];
}

INLINED bool move(const Playing *playing, Run *run, const Event *event) {
    if (event->from != event->to) {
        const Change from = shallow_change(playing->shallow, event->from, run->jobs, -1);
        const Change to = shallow_change(playing->shallow, event->to, run->jobs, 1);
        for (int64_t i = 0, units = playing->shallow->units; i < units; i++)
            run->sums[i] += CHANGE_AT(from, i) + CHANGE_AT(to, i);
        event_apply(event, run->jobs, 1);
    }
    if (event->activity != OUTSIDE) {
        int station = playing->network->activities[event->activity].station;
        run->serving[station] = 0;
        run->heads[station]++;
    }
    return !run->queues || event->to == OUTSIDE || join_queue(playing, run, event->to);
}

/* The first row of moments sums (1, jobs) over the steps, and each other row those times an activity's chance. They
 * are summed by parts, so such a row is touched only when its chance changes, and when the segment ends. */
INLINED void weigh(int width, double weight, const double *restrict first_row, double *restrict row) {
    for (int i = 0; i < width; i++)
        row[i] += weight * first_row[i];
}

INLINED void measure(const Network *network, Run *run, double steps, bool ends_segment, double *moments) {
    const int width = 1 + network->classes;
    for (int row = 1; row <= network->activity_count; row++)
        if (run->chances[row] != run->measured[row]) {
            weigh(width, (double)run->measured[row] - run->chances[row], moments, moments + row * width);
            run->measured[row] = run->chances[row];
        }
    moments[0] += steps;
    for (int i = 1; i < width; i++)
        moments[i] += steps * run->jobs[i - 1];
    for (int row = 1; ends_segment && row <= network->activity_count; row++)
        weigh(width, run->chances[row], moments, moments + row * width);
}

INLINED void record(const Playing *playing, const Run *run, int64_t row) {
    const int classes = playing->network->classes, activities = playing->network->activity_count;
    float *state = (float *)playing->played->states->data + row * classes;
    for (int i = 0; i < classes; i++)
        state[i] = (float)run->jobs[i];
    memcpy((float *)playing->played->probabilities->data + row * activities, run->chances + 1,
           (size_t)activities * sizeof(float));
}

/* Returns whether there was room in the queues. */
static bool start_run(const Playing *playing, Run *run, int64_t index, int thread) {
    const Network *network = playing->network;
    bool fits = true;
    memcpy(run->jobs, playing->runs.jobs + index * network->classes, (size_t)network->classes * sizeof(int32_t));
    run->queues = playing->queues ? playing->queues + (int64_t)thread * network->stations * QUEUE_ROOM : NULL;
    for (int i = 0; run->queues && i < network->classes; i++)
        for (int32_t job = 0; fits && job < run->jobs[i]; job++)
            fits = join_queue(playing, run, i);
    return fits;
}

VECTORISED static void play_run(void *context, int64_t index, int thread) {
    const Playing *playing = context;
    const Network *network = playing->network;
    const PlaySettings settings = playing->settings;
    const int64_t end = settings.length * settings.segments;
    const int64_t moment_count = (int64_t)(1 + network->activity_count) * (1 + network->classes);
    double *moments = (double *)playing->played->moments->data + index * settings.segments * moment_count;
    Stream events = playing->runs.events[index], choices = playing->runs.choices[index];
    Run run = {.chances = {1}};
    int64_t done = 0, steps = 0, segment = 0, records = 0;
    bool fits = start_run(playing, &run, index, thread);
    for (int64_t moves = 0; fits; moves++) {
        if (moves % MOVES_BETWEEN_REFRESHES == 0) {
            if (interrupt_pending())
                return;
            shallow_sums(playing->shallow, run.jobs, run.sums);
        }
        choose(playing, &run);
        if (settings.every && done == records * settings.every)
            record(playing, &run, records++ * playing->runs.count + index);
        if (done == end)
            break;
        segment += done == (segment + 1) * settings.length;
        const int64_t pause = smaller((segment + 1) * settings.length, settings.every ? records * settings.every : end);
        int64_t waited = 0, most = settings.by_moves ? INT64_MAX : pause - done;
        const Event *event = chain_wait(network, &events, (Chances){run.chances, &choices}, most, &waited);
        steps += waited;
        done += settings.by_moves ? 1 : waited;
        if (settings.measures)
            measure(network, &run, (double)waited, done == (segment + 1) * settings.length,
                    moments + segment * moment_count);
        fits = !event || move(playing, &run, event);
    }
    playing->runs.events[index] = events;
    playing->runs.choices[index] = choices;
    playing->runs.steps[index] = fits ? steps : 0;
    memcpy(playing->runs.jobs + index * network->classes, run.jobs, (size_t)network->classes * sizeof(int32_t));
}

bool play(const Network *network, const Shallow *shallow, PlaySettings settings, Runs runs, Played *played) {
    enum { WORK_OF_A_STEP = 500 }; /* in the pool's unit */
    Playing playing = {network, shallow, settings, runs, played, kernels_float32()};
    const int64_t count = runs.count, end = settings.length * settings.segments;
    const int64_t records = settings.every ? 1 + end / settings.every : 0;
    const int64_t classes = network->classes, activities = network->activity_count;
    const int threads = pool_width(count, WORK_OF_A_STEP * (double)count * (double)end);
    if (end > MAX_JOBS)
        return fail("a run may have at most %d steps", MAX_JOBS);
    if (settings.choice == CHOICE_OLDEST) {
        for (int i = 0; i < activities; i++)
            playing.activity_of[network->activities[i].served] = i;
        if (activities != classes)
            return fail("jobs are served in their order only where each class has one station");
        if (!(playing.queues = scope_allocate((int64_t)threads * network->stations, QUEUE_ROOM)))
            return false;
    }
    if (!(played->states = tensor_zeros(FLOAT32, SHAPE(records, count, classes))) ||
        !(played->probabilities = tensor_zeros(FLOAT32, SHAPE(records, count, activities))) ||
        !(played->moments = tensor_zeros(FLOAT64, SHAPE(count, settings.segments, 1 + activities, 1 + classes))))
        return false;
    pool_run(play_run, &playing, count, threads);
    return interrupt_check();
}
