*** Comments ***
Copy this into your own Renode CI, and change the variables and the lines that it waits for.

    renode-test --variable ELF:/path/to/firmware.elf predictions.robot


*** Variables ***
${ELF}          ${CURDIR}/../platformio/.pio/build/renode_samd21/firmware.elf
${PLATFORM}     platforms/cpus/atsamd21j17d-aft.repl
${UART}         sysbus.usart2


*** Test Cases ***
The Models Pass Their Self-Test
    Start The Firmware
    Wait For Line On Uart    self-test passed

A Pendulum Exercise Is Recognised
    Start The Firmware
    Wait For Line On Uart    pendulum: predicted pendulum
    Wait For Line On Uart    done


*** Keywords ***
Start The Firmware
    ${elf}=    Evaluate    pathlib.Path($ELF).resolve().as_posix()
    Find Bundled Platforms
    Execute Command    mach create
    Execute Command    machine LoadPlatformDescription "${PLATFORM}"
    Execute Command    sysbus LoadELF "${elf}"
    Create Terminal Tester    ${UART}    timeout=2
    Start Emulation

Find Bundled Platforms
    [Documentation]    conda-forge's Renode finds them only from their own folder.
    ${folder}=    Evaluate    pathlib.Path(os.getenv("CONDA_PREFIX", ""), "share", "renode-cli")
    IF    $folder.is_dir()
        Execute Command    python "import os; os.chdir('${folder.as_posix()}')"
    END
