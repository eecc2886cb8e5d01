"""The panels under the canvas, in order: each title with its class, which is imported when first shown."""

PANELS = {
    "Samples": "feedline_studio.panels.samples.panel:SamplesPanel",
    "Stats": "feedline_studio.panels.stats.panel:StatsPanel",
    "Audit": "feedline_studio.panels.audit.panel:AuditPanel",
    "Profile": "feedline_studio.panels.profile.panel:ProfilePanel",
    "Passes": "feedline_studio.panels.passes.panel:PassesPanel",
    "Code": "feedline_studio.panels.code:CodePanel",
    "Problems": "feedline_studio.panels.problems:ProblemsPanel",
}
