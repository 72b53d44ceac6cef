"""The parts of the remote-write messages that we read, built at run time so that no code is generated.

Field numbers are those of the specifications. Some types differ on purpose, with the same wire format.
Protobuf merges the occurrences of a singular field, so a singular `timeseries` gathers the parts of all.
"""

from typing import Any

from google.protobuf import descriptor_pb2, descriptor_pool, message_factory

_Field = descriptor_pb2.FieldDescriptorProto

_SCHEMA = {
    "Label": {1: "string name", 2: "string value"},
    # The value's bits, because the stale marker is one particular NaN.
    "Sample": {1: "fixed64 value_bits", 2: "int64 timestamp"},
    # Version 1 is read in several views, so that the library does what would be a loop over its series.
    "EncodedV1": {1: "repeated bytes timeseries"},
    "Blank": {},
    "ShapeV1": {1: "repeated bytes labels", 2: "repeated Blank samples"},
    "ShapesV1": {1: "repeated ShapeV1 timeseries"},
    "Points": {2: "repeated Sample samples"},
    "PointsV1": {1: "Points timeseries"},
    "SeriesV2": {1: "repeated uint32 labels_refs", 2: "repeated Sample samples"},
    "RequestV2": {4: "repeated string symbols", 5: "repeated SeriesV2 timeseries"},
    "ExtrasV2": {2: "repeated bytes samples", 3: "repeated bytes histograms", 4: "repeated bytes exemplars"},
    "TotalsV2": {5: "ExtrasV2 timeseries"},
}


def _build() -> dict[str, Any]:
    file = descriptor_pb2.FileDescriptorProto(name="remote_write.proto", syntax="proto3")
    for message_name, fields in _SCHEMA.items():
        message = file.message_type.add(name=message_name)
        for number, declaration in fields.items():
            *repeated, type_name, name = declaration.split()
            label = _Field.LABEL_REPEATED if repeated else _Field.LABEL_OPTIONAL
            field = message.field.add(name=name, number=number, label=label)
            if type_name in _SCHEMA:
                field.type, field.type_name = _Field.TYPE_MESSAGE, f".{type_name}"
            else:
                field.type = _Field.Type.Value(f"TYPE_{type_name.upper()}")
    return message_factory.GetMessages([file], descriptor_pool.DescriptorPool())


MESSAGES = _build()
