# QEMU loads this. It reads ELF files with the core's own code, so that both see the same functions.
file(GLOB qemu_sources CONFIGURE_DEPENDS "${CMAKE_CURRENT_LIST_DIR}/*.c")
add_library(qemu-plugin MODULE ${qemu_sources})
if(ST_SANITIZER_FLAGS)
	# A sanitizer's runtime cannot be loaded into QEMU, so that code is built again without.
	file(GLOB_RECURSE unsanitized_sources CONFIGURE_DEPENDS
		"${PROJECT_SOURCE_DIR}/src/base/*.c" "${PROJECT_SOURCE_DIR}/src/symbols/*.c")
	add_library(unsanitized STATIC ${unsanitized_sources})
	target_compile_definitions(unsanitized PRIVATE $<TARGET_PROPERTY:core,COMPILE_DEFINITIONS>)
	target_link_libraries(unsanitized PUBLIC ctf PkgConfig::CORE ${IBERTY} m)
	target_link_libraries(qemu-plugin PRIVATE unsanitized)
else()
	target_link_libraries(qemu-plugin PRIVATE core)
endif()
target_compile_options(qemu-plugin PRIVATE -O2)
target_link_libraries(qemu-plugin PRIVATE ${CMAKE_DL_LIBS})
target_link_options(qemu-plugin PRIVATE LINKER:--as-needed LINKER:--exclude-libs,ALL)
set_target_properties(qemu-plugin PROPERTIES OUTPUT_NAME bt2-stacktrace-qemu
	LIBRARY_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}")
if(ST_HAS_LTO)
	set_target_properties(qemu-plugin PROPERTIES INTERPROCEDURAL_OPTIMIZATION ON)
endif()
install(TARGETS qemu-plugin LIBRARY DESTINATION "${CMAKE_INSTALL_LIBDIR}")
