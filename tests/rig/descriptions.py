"""Context dumps, as libiio prints them, turned into the rig's sysfs."""

import xml.etree.ElementTree as ElementTree

from lab import DATA

DUMPS = DATA / "iio"


def dump(name, values_from=None):
    """One dump has no values, and borrows those of the same files in another."""
    context = ElementTree.parse(DUMPS / f"{name}.xml").getroot()
    if values_from:
        known = {key: element.get("value") for key, element in _attributes(dump(values_from))}
        for key, element in _attributes(context):
            element.set("value", known.get(key) or "0")
    return context


def _attributes(context):
    for device in context.iter("device"):
        for element in device.iter():
            if element.tag.endswith("attribute"):
                name = element.get("filename") or element.get("name")
                yield (device.get("name"), element.tag, name), element


def small_adalm2000(table="40,2021,2011,1.08,1.07,2030,2034,0.69,0.66,"
                          "46,2021,2011,1.08,1.07,2014,2034,0.6747,0.66"):
    """Our own description of one that has just booted, with only what the daemon needs."""
    def attributes(tag="attribute", **values):
        return "".join(f'<{tag} name="{name}" value="{value}"/>' for name, value in values.items())

    def buffer(direction, count, kind):
        return attributes("buffer-attribute", length_align_bytes=8) + "".join(
            f'<channel id="voltage{i}" type="{direction}"><scan-element index="{i}" '
            f'format="{kind}"/></channel>' for i in range(count))

    devices = {
        "m2k-adc": buffer("input", 2, "le:s12/16&gt;&gt;0") + attributes(
            sampling_frequency=100000000, calibrate="false", in_voltage0_calibscale=1,
            in_voltage1_calibscale=1, in_voltage0_calibbias=2048, in_voltage1_calibbias=2048),
        "m2k-dac-a": buffer("output", 1, "le:s16/16&gt;&gt;0") + attributes(
            sampling_frequency=75000000, calibscale=1, dma_sync=1, out_voltage0_raw=0),
        "m2k-adc-trigger": attributes(streaming=0),
        "m2k-fabric": attributes(clk_powerdown=1, in_voltage_powerdown=1, in_voltage0_gain="low",
                                 in_voltage1_gain="low", out_voltage0_powerdown=1),
        "ad5625": attributes(**{f"out_voltage{i}_raw": 2048 for i in range(4)}),
        "ad9963": attributes("debug-attribute", direct_reg_access=0) + attributes(
            in_temp0_raw=1595, in_temp0_offset=-1366, in_temp0_scale=200),
    }
    context = {"hw_model": "M2k Rev.C", **({"cal,temp_lut": table} if table else {})}
    body = attributes("context-attribute", **context) + "".join(
        f'<device id="iio:device{i}" name="{name}">{text}</device>'
        for i, (name, text) in enumerate(devices.items()))
    return ElementTree.fromstring(f"<context>{body}</context>")


def buffered(device, direction):
    return [channel for channel in device.iter("channel")
            if channel.get("type") == direction and channel.find("scan-element") is not None]


def _add_buffer(rig, device):
    channels = buffered(device, "input") + buffered(device, "output")
    elements = sorted(((int(channel.find("scan-element").get("index")), channel)
                       for channel in channels), key=lambda pair: pair[0])
    if elements:
        rig.add_buffer(device.get("id"), {
            f"{channel.get('type')[:-3]}_{channel.get('id')}":
                channel.find("scan-element").get("format") for _, channel in elements},
            [index for index, _ in elements])


def take_on(rig, context):
    """Returns the devices' ids by their names."""
    devices = [device for device in context.iter("device")
               if device.get("id").startswith(("iio:", "trigger"))]
    (rig.folder / "bus/libiio.ini").write_text("[Context Attributes]\n" + "".join(
        f"{element.get('name')}={element.get('value')}\n"
        for element in context.iter("context-attribute")
        if element.get("name").startswith(("hw_", "fw_", "cal,"))))
    for device in devices:
        id, name = device.get("id"), device.get("name")
        rig.write(id, {"name": name})
        _add_buffer(rig, device)
        for element in [*device.iter("attribute"), *device.iter("buffer-attribute")]:
            file = element.get("filename") or element.get("name")
            file = f"buffer/{file}" if element.tag == "buffer-attribute" else file
            if element.get("value") == "ERROR":
                rig.spoil(id, file)
            else:
                rig.write(id, {file: element.get("value", 0)})
        if "/" not in name:
            (rig.folder / "bus/names" / name).symlink_to(f"../iio/devices/{id}")
        if name == "ad9963":
            registers = rig.folder / "kernel/debug/iio" / id / "direct_reg_access"
            registers.parent.mkdir(parents=True)
            registers.touch()
            (rig.folder / "bus/registers").symlink_to(f"../kernel/debug/iio/{id}/{registers.name}")
        if any(other.get("name").startswith(name) and other.get("id").startswith("trigger")
               for other in devices if other is not device):
            rig.write(id, {"trigger/current_trigger": ""})
    return {device.get("name"): device.get("id") for device in devices}
