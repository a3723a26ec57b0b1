# yaml-language-server: $schema=../project.schema.json
#
# The smallest agent: one question, one tool.
#
#   studiolo run projects/weather --set question="What is the weather in Oslo?"
#   studiolo chat projects/weather
description: Answers questions about the weather, from a table of made-up readings.

variables:
  modelUrl: {env: MODEL_URL, default: local}
  modelKey: {env: MODEL_KEY, secret: true, default: ""}
  modelName: {env: MODEL_NAME, default: granite}

globals:
  readings:
    berlin: {celsius: 18, sky: cloudy}
    lisbon: {celsius: 25, sky: sunny}
    oslo: {celsius: 5, sky: rainy}
    san francisco: {celsius: 15, sky: foggy}
    tokyo: {celsius: 20, sky: clear}

connections:
  Model: {type: openai, base_url: "{{ modelUrl }}", api_key: "{{ modelKey }}"}

operations:
  Ask:
    inputs:
      question: {type: string, default: "What is the weather in Berlin?"}
    steps:
      - agent:
          connection: Model
          model: "{{ modelName }}"
          prompt: "{{ question }}"
          tools: [Get Weather]
          options: {temperature: 0}

  # The model sees this as the tool get_weather. For real readings, put an http step here.
  Get Weather:
    description: Get the current weather for a city.
    inputs:
      city: {type: string, description: "The city's name, such as San Francisco"}
      unit: {type: string, enum: [celsius, fahrenheit], default: celsius, description: The unit of the temperature}
    steps:
      - script: |
          $reading = $readings[ToLower(Trim($city))];
          // The model is told of a failure, and can ask again or explain.
          If(IsNull($reading), RaiseError("No weather station is in " + $city));
          $temperature = If($unit == "celsius", $reading["celsius"], $reading["celsius"] * 1.8 + 32);
    result: {city: "{{ city }}", temperature: "{{ temperature }}", unit: "{{ unit }}", sky: "{{ reading.sky }}"}
