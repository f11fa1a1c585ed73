/* A qemu 7 plugin that counts the executions of each basic block, by section of the guest program.

   The guest starts section N by calling getsid(N). Section 0 is not recorded. At exit, the file named by
   SECTION_COUNTS gets one line for each section and block: the section, the count, and the code in hex.
   The guest must run on one thread. */
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define SYSCALL_GETSID 156
#define INLINE_ADD_U64 0
#define INSTRUCTION_BYTES 4
#define MAX_BLOCKS (1 << 22)
#define MAX_SECTIONS 4096

/* Declared here because Debian does not package qemu-plugin.h. */
void qemu_plugin_register_vcpu_tb_trans_cb(uint64_t id, void (*callback)(uint64_t, void *));
void qemu_plugin_register_vcpu_tb_exec_inline(void *block, int operation, void *counter, uint64_t increment);
void qemu_plugin_register_vcpu_syscall_cb(uint64_t id, void (*callback)(uint64_t, unsigned, int64_t, uint64_t));
void qemu_plugin_register_atexit_cb(uint64_t id, void (*callback)(uint64_t, void *), void *data);
size_t qemu_plugin_tb_n_insns(const void *block);
void *qemu_plugin_tb_get_insn(const void *block, size_t index);
const void *qemu_plugin_insn_data(const void *instruction);

int qemu_plugin_version = 1;

static char *block_codes[MAX_BLOCKS];
static uint64_t pending_counts[MAX_BLOCKS];
static uint64_t *section_counts[MAX_SECTIONS];
static size_t block_count;
static size_t current_section;

static void register_block(uint64_t id, void *block) {
    if (block_count == MAX_BLOCKS) abort();
    size_t length = qemu_plugin_tb_n_insns(block);
    char *cursor = block_codes[block_count] = malloc(2 * INSTRUCTION_BYTES * length + 1);
    for (size_t index = 0; index < length; index++) {
        const uint8_t *bytes = qemu_plugin_insn_data(qemu_plugin_tb_get_insn(block, index));
        cursor += sprintf(cursor, "%02x%02x%02x%02x", bytes[0], bytes[1], bytes[2], bytes[3]);
    }
    qemu_plugin_register_vcpu_tb_exec_inline(block, INLINE_ADD_U64, &pending_counts[block_count++], 1);
}

static void switch_section(uint64_t id, unsigned cpu, int64_t number, uint64_t section) {
    if (number != SYSCALL_GETSID) return;
    if (section >= MAX_SECTIONS) abort();
    if (!section_counts[current_section]) section_counts[current_section] = calloc(MAX_BLOCKS, sizeof(uint64_t));
    for (size_t index = 0; index < block_count; index++) {
        if (!pending_counts[index]) continue;
        section_counts[current_section][index] += pending_counts[index];
        pending_counts[index] = 0;
    }
    current_section = section;
}

static void write_counts(uint64_t id, void *data) {
    FILE *file = fopen(getenv("SECTION_COUNTS"), "w");
    for (size_t section = 1; section < MAX_SECTIONS; section++) {
        for (size_t index = 0; section_counts[section] && index < block_count; index++) {
            unsigned long long count = section_counts[section][index];
            if (count) fprintf(file, "%zu %llu %s\n", section, count, block_codes[index]);
        }
    }
    fclose(file);
}

int qemu_plugin_install(uint64_t id, const void *info, int argc, char **argv) {
    qemu_plugin_register_vcpu_tb_trans_cb(id, register_block);
    qemu_plugin_register_vcpu_syscall_cb(id, switch_section);
    qemu_plugin_register_atexit_cb(id, write_counts, NULL);
    return 0;
}
