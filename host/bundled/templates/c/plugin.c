#include <ctype.h>
#include <stdlib.h>

#include "plugin.h"

static void *allocate(size_t count, size_t size) {
    void *memory = calloc(count, size);
    if (!memory && count > 0) abort();
    return memory;
}

// The bindings free only lists that have items.
static void *free_if_empty(void *items, size_t count) {
    if (count > 0) return items;
    free(items);
    return NULL;
}

void exports_outform_plugin_setup_describe(exports_outform_plugin_setup_description_t *description) {
    *description = (exports_outform_plugin_setup_description_t){0};
    plugin_string_dup(&description->name, "{{name}}");
    plugin_string_dup(&description->version, "0.1.0");
    plugin_string_dup(&description->summary, "Sorts requests by the class of their status");
}

bool exports_outform_plugin_setup_configure(exports_outform_plugin_setup_job_t *job,
                                            plugin_list_tuple2_string_string_t *settings,
                                            exports_outform_plugin_setup_needs_t *needs, plugin_string_t *error) {
    (void)error;
    exports_outform_plugin_setup_field_t *status = allocate(1, sizeof *status);
    status->tag = EXPORTS_OUTFORM_PLUGIN_SETUP_FIELD_INDEX;
    status->val.index = 2;
    *needs = (exports_outform_plugin_setup_needs_t){
        .to_route = {.tag = EXPORTS_OUTFORM_PLUGIN_SETUP_SELECTION_FIELDS, .val.fields = {status, 1}},
        .to_write = {.tag = EXPORTS_OUTFORM_PLUGIN_SETUP_SELECTION_FIELDS},
    };
    exports_outform_plugin_setup_job_free(job);
    plugin_list_tuple2_string_string_free(settings);
    return true;
}

enum { CLASSES = 10 };

// An instance names each target once, and refers to it by its number from then on.
static uint32_t target_number(char digit, exports_outform_plugin_routing_list_target_t *new_targets) {
    static bool is_named[CLASSES];
    static uint32_t numbers[CLASSES], count;
    int class = digit - '0';
    if (!is_named[class]) {
        is_named[class] = true;
        numbers[class] = count++;
        char directory[] = {digit, 'x', 'x', '\0'};
        plugin_string_dup(&new_targets->ptr[new_targets->len++].directory, directory);
    }
    return numbers[class];
}

bool exports_outform_plugin_routing_route(exports_outform_plugin_routing_batch_t *batch,
                                          exports_outform_plugin_routing_routes_t *routes, plugin_string_t *error) {
    (void)error;
    size_t count = batch->record_ends.len;
    *routes = (exports_outform_plugin_routing_routes_t){
        .new_targets.ptr = allocate(CLASSES, sizeof *routes->new_targets.ptr),
        .records.ptr = allocate(count, sizeof *routes->records.ptr),
        .targets.ptr = allocate(count, sizeof *routes->targets.ptr),
        .rejected.ptr = allocate(count, sizeof *routes->rejected.ptr),
    };

    for (uint32_t index = 0; index < count; index++) {
        // One field was asked for, so it is the record's last. A missing field has no bytes.
        uint32_t field = batch->record_ends.ptr[index] - 1;
        uint32_t start = field == 0 ? 0 : batch->field_ends.ptr[field - 1];
        uint32_t length = batch->field_ends.ptr[field] - start;
        const uint8_t *status = batch->data.ptr + start;

        if (length == 3 && isdigit(status[0]) && isdigit(status[1]) && isdigit(status[2])) {
            routes->records.ptr[routes->records.len++] = index;
            routes->targets.ptr[routes->targets.len++] = target_number(status[0], &routes->new_targets);
        } else {
            outform_plugin_types_rejection_t *rejection = &routes->rejected.ptr[routes->rejected.len++];
            rejection->index = index;
            plugin_string_dup(&rejection->reason, "field 2 is not a status, such as 404");
        }
    }

    routes->new_targets.ptr = free_if_empty(routes->new_targets.ptr, routes->new_targets.len);
    routes->records.ptr = free_if_empty(routes->records.ptr, routes->records.len);
    routes->targets.ptr = free_if_empty(routes->targets.ptr, routes->targets.len);
    routes->rejected.ptr = free_if_empty(routes->rejected.ptr, routes->rejected.len);
    exports_outform_plugin_routing_batch_free(batch);
    return true;
}
