# A saga: three bookings that stand or fall together. If one fails, those before it are cancelled, last first.
# `whyflow undo RUN` cancels a trip that was booked, and a retry books it anew.
name: trip
description: Book a flight, a hotel and a car, or none of them.
undo_on_failure: true

inputs:
  trip: {type: string, default: T-1}
  api: {type: string, default: "http://127.0.0.1:8400"}

connections:
  travel: {type: http, base_url: "${{ inputs.api }}"}

defaults:
  http: {connection: travel, path: /bookings}

steps:
  - id: flight
    http: {method: POST, json: {ref: "flight-${{ inputs.trip }}"}}
    idempotency_key: flight:${{ inputs.trip }}
    verify: &look_up
      http: {query: {ref: "flight-${{ inputs.trip }}"}}
      happened: length(output.body) > 0
      output: {body: "${{ output.body[0] }}"}
      resend_after: 2m
    undo: &cancel
      http: {method: DELETE, path: "/bookings/${{ output.body.id }}"}
    mock: {body: {id: 1}}

  - id: hotel
    http: {method: POST, json: {ref: "hotel-${{ inputs.trip }}", flight: "${{ steps.flight.output.body.id }}"}}
    idempotency_key: hotel:${{ inputs.trip }}
    verify:
      <<: *look_up
      http: {query: {ref: "hotel-${{ inputs.trip }}"}}
    undo: *cancel
    mock: {body: {id: 2}}

  - id: car
    http: {method: POST, json: {ref: "car-${{ inputs.trip }}"}}
    idempotency_key: car:${{ inputs.trip }}
    verify:
      <<: *look_up
      http: {query: {ref: "car-${{ inputs.trip }}"}}
    undo: *cancel
    mock: {body: {id: 3}}

output:
  flight: ${{ steps.flight.output.body.id }}
  hotel: ${{ steps.hotel.output.body.id }}
  car: ${{ steps.car.output.body.id }}

tests:
  - name: all three are booked
    expect:
      output: {flight: 1, hotel: 2, car: 3}
      undone: []

  - name: without a car, the hotel and the flight are cancelled
    failures: {car: api_rejected}
    expect:
      status: failed
      undone: [hotel, flight]

  - name: a hotel that can't be cancelled leaves the flight to a person too
    failures: {car: api_rejected, hotel.undo: api_rejected}
    expect:
      status: failed
      undone: []
