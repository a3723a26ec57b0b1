from engine.api.serving.triggers import enabled_apis as enabled_apis
