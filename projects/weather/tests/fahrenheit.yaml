description: A failed call goes back to the model, which tries again.
inputs: {question: "How warm is it in Lisboa, in Fahrenheit?"}
answers:
  Ask:
    agent:
      - calls: [{name: get_weather, arguments: {city: Lisboa, unit: fahrenheit}}]
      - calls: [{name: get_weather, arguments: {city: Lisbon, unit: fahrenheit}}]
      - text: It is 77 degrees.
expect:
  result: It is 77 degrees.
  globals: {temperature: 77}
  calls: [Get Weather, Get Weather]
