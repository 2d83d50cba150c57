if(NOT CONFIG_FLASHFOREST)
  return()
endif()

include(${CMAKE_CURRENT_LIST_DIR}/flashforest.cmake)

zephyr_library_named(flashforest)
flashforest_add_models(flashforest
  MANIFEST "${CONFIG_FLASHFOREST_MANIFEST}"
  BOARD "${CONFIG_FLASHFOREST_BOARD}"
  BASE_DIRECTORY "${APPLICATION_SOURCE_DIR}"
)

# Any library may include a model's header, so all of them wait for it.
get_target_property(headers flashforest INTERFACE_INCLUDE_DIRECTORIES)
zephyr_include_directories(${headers})
add_dependencies(zephyr_interface flashforest_models)

# For `west flashforest`: the flags that choose the core, optimisation and floating-point rules.
set(flags "$<FILTER:$<TARGET_PROPERTY:flashforest,COMPILE_OPTIONS>,INCLUDE,^(-[mO]|-f.*math|-ffp-)>")
file(GENERATE OUTPUT "${CMAKE_BINARY_DIR}/flashforest/flashforest/compiler.txt"
  CONTENT "--cc=${CMAKE_C_COMPILER}\n$<$<BOOL:${flags}>:--cflag=$<JOIN:${flags},\n--cflag=>\n>"
  CONDITION "$<COMPILE_LANGUAGE:C>"
)

zephyr_linker_sources(ROM_SECTIONS rom.ld)
zephyr_linker_sources_ifdef(CONFIG_ARCH_HAS_RAMFUNC_SUPPORT RAMFUNC_SECTION ramfunc.ld)
