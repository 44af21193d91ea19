#include "tools/explore/action.h"

#include "runtime/runtime.h"

void actions_add(struct actions *actions, struct action action)
{
    actions->items = runtime_realloc(actions->items, actions->count + 1, sizeof action);
    actions->items[actions->count++] = action;
}
