# Runs `flashforest build` with the settings in ${work}, and lists what it made in `outputs`.
# flashforest.cmake includes this as it configures, and runs it as a script in every build.

foreach(name IN ITEMS launcher project)
  file(STRINGS "${work}/${name}.txt" ${name} ENCODING UTF-8)
endforeach()
execute_process(
  COMMAND ${launcher} build ${project} "--out=${work}/generated" "--list-inputs=${work}/inputs.txt"
  RESULT_VARIABLE status
)
if(NOT status EQUAL 0)
  message(FATAL_ERROR "flashforest could not generate the models")
endif()

string(REGEX REPLACE "([][*?])" "[\\1]" pattern "${work}/generated")
file(GLOB outputs RELATIVE "${work}/generated" "${pattern}/*.[chS]")
set(configured "")
if(EXISTS "${work}/outputs.txt")
  file(READ "${work}/outputs.txt" configured)
endif()
if(NOT "${outputs}" STREQUAL "${configured}")
  file(WRITE "${work}/outputs.txt" "${outputs}")
  if(CMAKE_SCRIPT_MODE_FILE)
    message(FATAL_ERROR "flashforest now generates other files than CMake knows of: build again")
  endif()
endif()
