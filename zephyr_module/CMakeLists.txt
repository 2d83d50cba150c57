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

# For `west flashforest`: the compiler, and its flags as they finally are.
set(flags "$<JOIN:$<TARGET_PROPERTY:flashforest,COMPILE_OPTIONS>, >")
set(defines "-D$<JOIN:$<TARGET_PROPERTY:flashforest,COMPILE_DEFINITIONS>, -D>")
file(GENERATE OUTPUT "${CMAKE_BINARY_DIR}/flashforest/flashforest/compiler.txt"
  CONTENT "--cc=${CMAKE_C_COMPILER}\n--project-flags=${flags} ${defines}\n"
  CONDITION "$<COMPILE_LANGUAGE:C>"
)

if(CONFIG_SOC_FAMILY_ESPRESSIF_ESP32)
  zephyr_linker_sources(RODATA rodata.ld) # Its linker scripts leave out ROM_SECTIONS.
else()
  zephyr_linker_sources(ROM_SECTIONS rom.ld)
endif()
