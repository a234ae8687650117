ENTRY(start)
SECTIONS {
	. = BASE;
	.text : { *(.start) *(.text) *(.text.*) }
	.rodata : { *(.rodata*) }
	.note : { *(.note*) }
	. = ALIGN(4096);
	.data : { *(.data*) *(.got*) *(.bss*) }
	/DISCARD/ : { *(.eh_frame) }
}
