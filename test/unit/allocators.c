/* The allocators of shared memory and of handles. */
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "mpi/core/handle.h"
#include "runtime/runtime.h"
#include "runtime/tuning.h"
#include "test/unit/suite.h"
#include "transport/node/memory.h"

enum { BLOCKS = 64, STEPS = 1500, HANDLES = 20000 };

static void open_arena(void)
{
    runtime_job.size = runtime_job.node_size = 1;
    node_memory_open(1);
}

static bool holds_only(const char *block, size_t size, char byte)
{
    return size == 0 || (block[0] == byte && memcmp(block, block + 1, size - 1) == 0);
}

/* Each block is filled with its own number, so any overlap shows when it is freed. */
START_TEST(blocks_are_zeroed_aligned_and_apart)
{
    unsigned seed = (unsigned)_i;
    char *blocks[BLOCKS] = {0};
    size_t sizes[BLOCKS] = {0};
    for (int step = 0; step < STEPS + BLOCKS; step++) {
        const int i = step < STEPS ? rand_r(&seed) % BLOCKS : step - STEPS;
        if (blocks[i]) {
            ck_assert(holds_only(blocks[i], sizes[i], (char)(i + 1)));
            ck_assert(node_memory_free(blocks[i]));
            ck_assert(!node_memory_free(blocks[i]));
            blocks[i] = NULL;
        } else if (step < STEPS) {
            const size_t alignment = rand_r(&seed) % 2 ? 1 : (size_t)1 << rand_r(&seed) % 22;
            sizes[i] = ((size_t)1 << rand_r(&seed) % (_i ? 23 : 17)) + (size_t)rand_r(&seed) % 3 - 1;
            blocks[i] = node_memory_alloc(sizes[i], alignment);
            ck_assert(blocks[i] && (uintptr_t)blocks[i] % alignment == 0 && (uintptr_t)blocks[i] % 64 == 0);
            ck_assert(holds_only(blocks[i], sizes[i], 0));
            memset(blocks[i], i + 1, sizes[i]);
        }
    }
}
END_TEST

START_TEST(a_place_names_the_same_bytes)
{
    const size_t size = _i ? 2 << 20 : 100;
    char *block = node_memory_alloc(size, 1);
    const struct node_place place = node_memory_find(block + 7, size - 7);
    char *elsewhere = mmap(NULL, place.within + size, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    ck_assert(arena_map(place.file, place.segment, place.within + size, elsewhere));
    block[7] = 42;
    ck_assert_int_eq(elsewhere[place.within], 42);
    ck_assert_ptr_eq(node_memory_map(&place), block + 7);
    node_memory_unmap(&place);
    ck_assert_uint_eq(node_memory_find(block, (size_t)1 << 30).segment, 0);
    ck_assert_uint_eq(node_memory_find(&place, sizeof place).segment, 0);
    ck_assert(!node_memory_free(block + 1));
}
END_TEST

START_TEST(another_file_can_be_mapped_while_it_is_adopted)
{
    const int page = getpagesize(), descriptor = memfd_create("other", MFD_CLOEXEC);
    ck_assert_int_eq(pwrite(descriptor, "x", 1, 2L * page - 1), 1);
    const struct node_place place = {(uint64_t)page, 1, arena_adopt(descriptor), (uint64_t)page - 1};
    const char *byte = node_memory_map(&place);
    ck_assert(byte && *byte == 'x' && node_memory_find(byte, 1).file == place.file);
    node_memory_unmap(&place);
    node_memory_release(place.file);
    ck_assert_ptr_null(node_memory_map(&place));
}
END_TEST

/* Eight neighbours are freed out of order. */
START_TEST(freed_blocks_merge)
{
    enum { SIZE = 512 << 10 };
    char *blocks[8];
    for (int i = 0; i < 8; i++)
        blocks[i] = node_memory_reserve(SIZE, 1);
    for (int i = 0; i < 8; i++)
        node_memory_free(blocks[i * 3 % 8]);
    ck_assert_ptr_eq(node_memory_reserve((size_t)8 * SIZE, 1), blocks[0]);
}
END_TEST

START_TEST(returned_offsets_merge)
{
    enum { SIZE = 1 << 20 };
    uint64_t offsets[9];
    for (int i = 0; i < 9; i++)
        offsets[i] = arena_reserve(SIZE);
    for (int i = 0; i < 8; i++)
        arena_return(offsets[i * 3 % 8], SIZE);
    ck_assert_uint_eq(arena_reserve((size_t)8 * SIZE), offsets[0]);
}
END_TEST

START_TEST(too_much_is_refused)
{
    ck_assert_ptr_null(node_memory_alloc((size_t)32 << 40, 1));
    ck_assert_ptr_null(node_memory_alloc(SIZE_MAX, 1));
    ck_assert_ptr_null(node_memory_alloc(1, (size_t)1 << 62));
    ck_assert_ptr_nonnull(node_memory_alloc(1, 1));
}
END_TEST

/* A window has no generation, and its slot is not reused at once. */
START_TEST(only_live_handles_of_the_kind_are_found)
{
    static void *handles[HANDLES];
    size_t wrong = 0;
    for (size_t i = 0; i < HANDLES; i++)
        handles[i] = handle_create(HANDLE_GROUP, &handles[i]);
    for (size_t i = 0; i < HANDLES; i++) {
        wrong +=
            handle_lookup(handles[i], HANDLE_GROUP) != &handles[i] || handle_lookup(handles[i], HANDLE_COMM);
        wrong += handle_from_int(handle_to_int(handles[i])) != handles[i];
        handle_destroy(handles[i]);
        const void *successor = handle_create(HANDLE_GROUP, handles);
        wrong +=
            handle_to_int(successor) != handle_to_int(handles[i]) || handle_lookup(handles[i], HANDLE_GROUP);
    }
    for (intptr_t wild = -100; wild <= 16; wild++)
        for (enum handle_kind kind = HANDLE_COMM; kind < HANDLE_KINDS; kind++)
            wrong += handle_lookup((void *)wild, kind) != NULL;
    ck_assert_uint_eq(wrong, 0);
}
END_TEST

START_TEST(a_window_is_its_integer_and_its_slot_rests)
{
    handle_destroy(handle_create(HANDLE_GROUP, "object")); /* a free slot with a generation */
    void *first = handle_create(HANDLE_WIN, "object"), *window = first;
    for (int i = 0; i <= WINDOW_HANDLES_RESTING; i++) {
        ck_assert_uint_eq((uintptr_t)window, handle_to_int(window));
        handle_destroy(window);
        ck_assert_ptr_null(handle_lookup(first, HANDLE_WIN));
        window = handle_create(HANDLE_WIN, "object");
    }
    ck_assert_ptr_eq(window, first);
}
END_TEST

int main(void)
{
    TCase *cases = tcase_create("allocators");
    tcase_set_timeout(cases, 30);
    tcase_add_checked_fixture(cases, open_arena, NULL);
    tcase_add_loop_test(cases, blocks_are_zeroed_aligned_and_apart, 0, 2);
    tcase_add_loop_test(cases, a_place_names_the_same_bytes, 0, 2);
    tcase_add_test(cases, another_file_can_be_mapped_while_it_is_adopted);
    tcase_add_test(cases, freed_blocks_merge);
    tcase_add_test(cases, returned_offsets_merge);
    tcase_add_test(cases, too_much_is_refused);
    tcase_add_test(cases, only_live_handles_of_the_kind_are_found);
    tcase_add_test(cases, a_window_is_its_integer_and_its_slot_rests);
    return run_cases("allocators", cases);
}
