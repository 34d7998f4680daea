#include "drivers/file/roles.h"

#include <glib.h>
#include <string.h>

#include "core/block.h"
#include "core/framing/samples.h"

static bool select_as(const char *key, const struct table *table, struct texts items,
                      const struct selection *taken, size_t limit, struct selection *selection,
                      struct error *error)
{
    if (!table_select(table, items, taken, selection, error)) {
        error_prefix(error, "%s: ", key);
        return false;
    }
    if (selection->count <= limit)
        return true;
    g_autofree char *names = table_list_names(table, selection);
    return error_input(error, "%s: %s has %zu such columns (%s); name at most %zu", key,
                       table->path, selection->count, names, limit);
}

/* Selects any items, and adds their columns to `taken`. */
static bool take_as(const char *key, const struct table *table, struct texts items,
                    struct selection *taken, size_t limit, struct selection *selection,
                    struct error *error)
{
    if (items.count == 0)
        return true;
    if (!select_as(key, table, items, NULL, limit, selection, error))
        return false;
    taken->indices = g_renew(size_t, taken->indices, taken->count + selection->count);
    for (size_t i = 0; i < selection->count; i++)
        taken->indices[taken->count++] = selection->indices[i];
    return true;
}

static bool same_but_for_digits(const char *a, const char *b)
{
    for (;; a++, b++) {
        a += strspn(a, "0123456789");
        b += strspn(b, "0123456789");
        if (*a != *b || !*a)
            return *a == *b;
    }
}

/* A column that is named like a target, or unlike the numbered ones around it; else NULL. */
static const char *find_stranger(const struct table *table, const struct selection *states)
{
    const char *numbered = NULL;
    for (size_t i = 0; i < states->count && !numbered; i++) {
        const char *name =
            table->columns[states->indices[(i + states->count / 2) % states->count]].name;
        numbered = strpbrk(name, "0123456789") ? name : NULL;
    }
    for (size_t i = 0; i < states->count; i++) {
        const char *name = table->columns[states->indices[i]].name;
        if ((table->columns[states->indices[i]].named &&
             regex_matches("(?i)target|label|desired|teacher|^[yd]($|_)", name)) ||
            (numbered && !same_but_for_digits(name, numbered)))
            return name;
    }
    return NULL;
}

static bool check_default_states(const struct table *table, const struct selection *states,
                                 struct error *error)
{
    const char *stranger = find_stranger(table, states);
    if (!stranger)
        return true;
    g_autofree char *names = table_list_names(table, states);
    return error_input(error,
                       "states: say which columns of %s are states, as in states: \"x*\", "
                       "since \"%s\" does not look like one; the choice is among %s",
                       table->path, stranger, names);
}

/* Where the user did not name the states, they hear which were taken and which were not. */
static char *describe_states(const struct table *table, const struct selection *states,
                             const struct selection *taken)
{
    g_autofree size_t *indices = g_new(size_t, table->width);
    struct selection others = {0, indices};
    for (size_t i = 0; i < table->width; i++)
        if ((table->columns[i].time || table->columns[i].text) && !selection_has(taken, i) &&
            !selection_has(states, i))
            others.indices[others.count++] = i;
    g_autofree char *chosen = table_list_names(table, states);
    g_autofree char *left_out = table_list_names(table, &others);
    return g_strdup_printf("reading the columns %s%s%s", chosen,
                           others.count ? "; left out as time or text: " : "", left_out);
}

static bool has_no_time(const struct columns_config *config)
{
    return config->time.count == 1 && g_str_equal(config->time.values[0], "none");
}

/* A row counter and a clock may each show holes that the other does not. */
static void find_times(struct roles *roles, const struct table *table)
{
    const struct selection *used[] = {&roles->states, &roles->inputs, &roles->targets,
                                      &roles->marker, &roles->trial,  &roles->label,
                                      &roles->group};
    roles->times.indices = g_new(size_t, table->width);
    for (size_t i = 0; i < table->width; i++) {
        bool time = table->columns[i].time && !table->columns[i].text;
        for (size_t j = 0; time && j < LENGTH_OF(used); j++)
            time = !selection_has(used[j], i);
        if (time)
            roles->times.indices[roles->times.count++] = i;
    }
}

static bool has_spare_column(const struct table *table, const struct selection *taken)
{
    for (size_t i = 0; i < table->width; i++)
        if (!table->columns[i].time && !table->columns[i].text && !selection_has(taken, i))
            return true;
    return false;
}

static bool take_keys(struct roles *roles, const struct table *table,
                      const struct columns_config *config, struct selection *taken,
                      struct error *error)
{
    const bool own_trials = table->in_trials && g_strcmp0(config->trial, "rows") == 0;
    const struct texts trial = {config->trial && !own_trials, &config->trial};
    const struct texts label = {config->label != NULL, &config->label};
    const struct texts group = {config->group != NULL, &config->group};
    return take_as("target", table, config->target, taken, MAX_TARGETS, &roles->targets, error) &&
           take_as("trial", table, trial, taken, 1, &roles->trial, error) &&
           take_as("label", table, label, taken, 1, &roles->label, error) &&
           take_as("group", table, group, taken, 1, &roles->group, error);
}

static bool assign_task(struct roles *roles, const struct table *table,
                        const struct columns_config *config, enum table_use use,
                        struct selection *taken, struct error *error)
{
    if (!take_keys(roles, table, config, taken, error))
        return false;
    if (use == USE_TARGETS && !config->input.count && !has_spare_column(table, taken))
        return true;
    return select_as("input", table, config->input, taken, MAX_INPUTS, &roles->inputs, error);
}

static bool assign_source(struct roles *roles, const struct table *table,
                          const struct columns_config *config, bool raw, struct selection *taken,
                          struct selection *excluded, struct error *error)
{
    const struct texts marker = {config->marker != NULL, &config->marker};
    if (!take_as("input", table, config->input, taken, MAX_INPUTS, &roles->inputs, error) ||
        !take_keys(roles, table, config, taken, error) ||
        !take_as("marker", table, marker, taken, 1, &roles->marker, error) ||
        !take_as("time", table, has_no_time(config) ? (struct texts){0} : config->time, taken,
                 SIZE_MAX, &roles->times, error) ||
        !take_as("exclude", table, config->exclude, taken, SIZE_MAX, excluded, error) ||
        !select_as("states", table, config->states, taken,
                   !raw                   ? SIZE_MAX
                   : config->states.count ? MAX_TRACE_CHANNELS
                                          : 1,
                   &roles->states, error))
        return false;
    if (config->states.count == 0 && !raw && !check_default_states(table, &roles->states, error))
        return false;
    if (table->width > 1 &&
        (config->states.count == 0 || strcmp(config->states.values[0], "*") == 0))
        roles->remark = describe_states(table, &roles->states, taken);
    if (config->time.count == 0)
        find_times(roles, table);
    return raw || camera_choose(&config->making, table->image, &roles->states, &roles->bins, error);
}

static bool check_numbers(const char *key, const struct table *table, const struct roles *roles,
                          const struct selection *columns, struct error *error)
{
    for (size_t i = 0; i < columns->count; i++) {
        const struct table_column *column = &table->columns[columns->indices[i]];
        if (selection_has(&roles->label, columns->indices[i]))
            return error_input(
                error,
                "%s: \"%s\" is the label, so the readout would be given the answer; leave it out",
                key, column->name);
        if (column->words)
            return error_input(
                error,
                "%s: in %s, \"%s\" holds words, which can only be a label, a group or a trial", key,
                table->path, column->name);
    }
    return true;
}

bool roles_assign(struct roles *roles, struct table *table, const struct columns_config *config,
                  enum table_use use, struct error *error)
{
    struct selection taken = {0}, excluded = {0};
    const bool ok = (is_for_task(use) ? assign_task(roles, table, config, use, &taken, error)
                                      : assign_source(roles, table, config, use == USE_TRACE,
                                                      &taken, &excluded, error)) &&
                    check_numbers("states", table, roles, &roles->states, error) &&
                    check_numbers("input", table, roles, &roles->inputs, error) &&
                    check_numbers("target", table, roles, &roles->targets, error);
    g_free(taken.indices);
    g_free(excluded.indices);
    const struct selection *used[] = {&roles->states, &roles->inputs, &roles->targets,
                                      &roles->marker, &roles->trial,  &roles->label,
                                      &roles->group};
    for (size_t i = 0; i < LENGTH_OF(used); i++)
        table_want(table, used[i]);
    if (roles->trial.count)
        table->columns[roles->trial.indices[0]].key = true;
    if (roles->label.count)
        table->columns[roles->label.indices[0]].words = true;
    if (roles->group.count)
        table->columns[roles->group.indices[0]].words = true;
    return ok;
}

bool roles_agree(const struct roles *roles, const struct table *table, const struct roles *first,
                 const struct table *first_table, struct error *error)
{
    const struct selection *own[] = {&roles->states, &roles->inputs, &roles->targets};
    const struct selection *other[] = {&first->states, &first->inputs, &first->targets};
    for (size_t i = 0; i < LENGTH_OF(own); i++) {
        bool same = own[i]->count == other[i]->count && roles->bins.width == first->bins.width;
        for (size_t j = 0; same && j < own[i]->count; j++)
            same = g_str_equal(table->columns[own[i]->indices[j]].name,
                               first_table->columns[other[i]->indices[j]].name);
        if (same)
            continue;
        g_autofree char *these = table_list_names(table, own[i]);
        g_autofree char *those = table_list_names(first_table, other[i]);
        return error_input(error,
                           "path: %s has the columns %s where %s has %s; name only files "
                           "that belong together, or list the columns by name",
                           table->path, these, first_table->path, those);
    }
    return true;
}

void roles_clear(struct roles *roles)
{
    g_free(roles->states.indices);
    g_free(roles->inputs.indices);
    g_free(roles->targets.indices);
    g_free(roles->marker.indices);
    g_free(roles->trial.indices);
    g_free(roles->label.indices);
    g_free(roles->group.indices);
    g_free(roles->times.indices);
    g_free(roles->remark);
}
