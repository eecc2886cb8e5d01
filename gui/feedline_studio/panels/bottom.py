"""The panels under the canvas, in order: each title with its class, which is imported when first shown."""

PANELS = {
    "Samples": "feedline_studio.panels.samples.panel:SamplesPanel",
    "Code": "feedline_studio.panels.code:CodePanel",
}
