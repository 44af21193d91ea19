/* liboriel_check: the calls that -fsanitize=thread puts into a program, served for the race checker. */

#include "mpi/lab/instrument/threads.h"

// NOLINTBEGIN(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp,bugprone-macro-parentheses,readability-non-const-parameter)
#define LOAD(address, size) NOTE_AS("a load", address, size, ACCESS_LOAD)
#define STORE(address, size) NOTE_AS("a store", address, size, ACCESS_STORE)

#define ACCESSES(prefix, size)                                                            \
    ENTRY(void, __tsan_##prefix##read##size, (void *address), LOAD(address, size))        \
    ENTRY(void, __tsan_##prefix##write##size, (void *address), STORE(address, size))      \
    ENTRY(void, __tsan_##prefix##read_write##size, (void *address), STORE(address, size)) \
    ENTRY(void, __tsan_##prefix##volatile_read##size, (void *address), threads_acquire(), \
          NOTE_AS("a load", address, size, ACCESS_POLL), threads_poll())                  \
    ENTRY(void, __tsan_##prefix##volatile_write##size, (void *address),                   \
          NOTE_AS("a store", address, size, ACCESS_SIGNAL), threads_release())

#define ANY_ALIGNMENT(size) ACCESSES(, size) ACCESSES(unaligned_, size)
ANY_ALIGNMENT(1)
ANY_ALIGNMENT(2)
ANY_ALIGNMENT(4)
ANY_ALIGNMENT(8)
ANY_ALIGNMENT(16)

ENTRY(void, __tsan_read_range, (void *address, size_t size), LOAD(address, size))
ENTRY(void, __tsan_write_range, (void *address, size_t size), STORE(address, size))
ENTRY(void, __tsan_init, (void), oriel_private_access(NULL, NULL, NULL, 0, ACCESS_FENCE))
ENTRY(void, __tsan_func_entry, (void *caller), (void)caller, threads_enter_function())
ENTRY(void, __tsan_func_exit, (void), threads_leave_function())
ENTRY(void, __tsan_ignore_thread_begin, (void), (void)0)
ENTRY(void, __tsan_ignore_thread_end, (void), (void)0)
ENTRY(void, __tsan_vptr_read, (void **place), (void)place)
ENTRY(void, __tsan_vptr_update, (void **place, void *value), (void)place, (void)value)

/* Atomics are calls in place of the instructions, so they are carried out here, in the strongest order. */
#define ORDER __ATOMIC_SEQ_CST
#define BEFORE_WRITE                                                            \
    NOTE_AS("an atomic of the processor", place, sizeof *place,                 \
            (order & 7) >= __ATOMIC_RELEASE ? ACCESS_RELEASE : ACCESS_RELAXED), \
        threads_release()
#define RETURN_READ(value)                                   \
    const __typeof__(value) result = (value);                \
    threads_acquire();                                       \
    NOTE_AS("a load", place, sizeof *place, ACCESS_ACQUIRE); \
    return result
#define UPDATE(bits, type, name, builtin)                                                                   \
    ENTRY(type, __tsan_atomic##bits##_##name, (volatile type * place, type value, int order), BEFORE_WRITE; \
          RETURN_READ(builtin(place, value, ORDER)))
#define SWAP_IF(bits, type, name)                                                                      \
    ENTRY(int, __tsan_atomic##bits##_##name,                                                           \
          (volatile type * place, type * expected, type value, int order, int failing), (void)failing, \
          BEFORE_WRITE;                                                                                \
          RETURN_READ(__atomic_compare_exchange_n(place, expected, value, false, ORDER, ORDER)))
#define ATOMICS(bits, type)                                                                                \
    ENTRY(type, __tsan_atomic##bits##_load, (const volatile type *place, int order), (void)order;          \
          RETURN_READ((type)__atomic_load_n(place, ORDER)))                                                \
    ENTRY(void, __tsan_atomic##bits##_store, (volatile type * place, type value, int order), BEFORE_WRITE, \
          __atomic_store_n(place, value, ORDER))                                                           \
    UPDATE(bits, type, exchange, __atomic_exchange_n)                                                      \
    UPDATE(bits, type, fetch_add, __atomic_fetch_add)                                                      \
    UPDATE(bits, type, fetch_sub, __atomic_fetch_sub)                                                      \
    UPDATE(bits, type, fetch_and, __atomic_fetch_and)                                                      \
    UPDATE(bits, type, fetch_or, __atomic_fetch_or)                                                        \
    UPDATE(bits, type, fetch_xor, __atomic_fetch_xor)                                                      \
    UPDATE(bits, type, fetch_nand, __atomic_fetch_nand)                                                    \
    SWAP_IF(bits, type, compare_exchange_strong)                                                           \
    SWAP_IF(bits, type, compare_exchange_weak)                                                             \
    ENTRY(type, __tsan_atomic##bits##_compare_exchange_val,                                                \
          (volatile type * place, type expected, type value, int order, int failing), (void)failing,       \
          BEFORE_WRITE;                                                                                    \
          RETURN_READ(__sync_val_compare_and_swap(place, expected, value)))
ATOMICS(8, uint8_t)
ATOMICS(16, uint16_t)
ATOMICS(32, uint32_t)
ATOMICS(64, uint64_t)

ENTRY(void, __tsan_atomic_thread_fence, (int order), (void)order, NOTE_AS("", NULL, 0, ACCESS_FENCE),
      threads_release(), __atomic_thread_fence(ORDER), threads_acquire())
ENTRY(void, __tsan_atomic_signal_fence, (int order), (void)order)
// NOLINTEND(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp,bugprone-macro-parentheses,readability-non-const-parameter)
