/* A small part of the board, so that the link fails if the program needs more. The stack has the rest of the RAM. */
MEMORY {
  flash (rx) : ORIGIN = 0, LENGTH = 32000
  ram (rw) : ORIGIN = 0x20000000, LENGTH = 4000
}
ENTRY(reset)
SECTIONS {
  .text : { KEEP(*(.vectors)) *(.text*) *(.rodata*) } > flash
  .ARM.exidx : { *(.ARM.exidx*) } > flash
  .data : ALIGN(4) { data_start = .; *(.data*) . = ALIGN(4); data_end = .; } > ram AT > flash
  .bss : { *(.bss*) . = ALIGN(4); bss_end = .; } > ram
  data_in_flash = LOADADDR(.data);
  stack_top = ORIGIN(ram) + LENGTH(ram);
}
